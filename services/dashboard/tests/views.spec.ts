import type { Page } from "@playwright/test";

import { expectFitToUse } from "./fitness";
import { act, begin, button, chooseCsv, confirm, expect, rows, steps, test } from "./fixtures";

function tour(page: Page) {
  const check = async (name: string, content: string | RegExp) => {
    await expect(page.getByRole("main").getByText(content).first()).toBeVisible();
    await expectFitToUse(page, name);
  };
  const checkDialog = async (name: string) => {
    await expect(page.getByRole("dialog")).toHaveCSS("opacity", "1");
    await expectFitToUse(page, name);
    await page.keyboard.press("Escape");
    await expect(page.getByRole("dialog")).toBeHidden();
  };
  const open = (name: string) => page.getByRole("navigation").getByRole("link", { name }).click();
  const tab = (name: string) => page.getByRole("tab", { name }).click();
  return { check, checkDialog, open, tab };
}

test("the programme's views are accessible, and fit a phone, in light and dark", async ({
  page,
  mesh,
}) => {
  const { check, checkDialog, open, tab } = tour(page);
  await page.goto("/");
  await check("overview-empty", "All quiet");

  const promotions = [
    { name: "Winter sale", first_day: "2099-01-01", last_day: "2099-01-14", multiplier: "2" },
  ];
  await mesh.rest("PATCH", "/programme", {
    expiry_days: 20,
    expiry_warning_days: 30,
    approval_threshold: 100,
    promotions,
  });
  await mesh.rest("PUT", "/rewards/coffee", {
    name: "Large coffee",
    points: 150,
    stock: 40,
    minimum_tier: "Gold",
  });
  await mesh.member("bo", "Bo Lindqvist", ["19.99"]);
  await mesh.member("chen", "Chen Wei", ["1349.25"]);
  await mesh.member("ada", "Ada Okafor", ["249.99", "310.00", "64.50"]);
  await mesh.rest("POST", "/members/bo/leave", { reason: "Moving abroad" });
  await mesh.rest("POST", "/members/ada/spend", { redemption_id: "gift", reward_id: "coffee" });
  const adjustment = { adjustment_id: "1", points: 250, reason: "Lost receipt", actor: "Sam" };
  await mesh.rest("POST", "/members/ada/adjust", adjustment);
  await expect(rows(page, "Live activity").first()).toContainText("Approval requested");
  await check("overview", "Worth US$18.41");

  await open("Members");
  await check("members", "Platinum");
  await begin(page, "New member");
  await checkDialog("new-member");
  await page.getByRole("link", { name: "Ada Okafor" }).click();
  await check("member", "to Platinum");
  await begin(page, "Adjust");
  await checkDialog("adjust");
  await tab("Vouchers");
  await check("vouchers", "Usable");
  await page.goto("/member?id=bo");
  await check("member-leaving", "left to rejoin");

  await open("Programme");
  await check("rules", "Grace period");
  await begin(page, "Edit tiers");
  await checkDialog("tiers");
  for (const [name, content] of [
    ["Promotions", "Winter sale"],
    ["Rewards", "Large coffee"],
    ["Approvals", "Lost receipt"],
    ["Export", "Download ledger.csv"],
  ] as const) {
    await tab(name);
    await check(name.toLowerCase(), content);
  }
  await tab("Import");
  await chooseCsv(page, "name,email,points,shoe size\nDina,dina@example.com,80,38\nEmil,emil,5,44");
  await check("import", "Import 1 member");

  await open("Mailbox");
  await check("mailbox", /Your voucher/);
  await button(page, /Your voucher/).click();
  await checkDialog("email");

  await open("API");
  await page.getByRole("searchbox").fill("spendpoints");
  await page.getByRole("button", { name: "SpendPoints" }).click();
  await button(page, /^Balance/).click();
  await check("api", "What open spends hold");

  await open("Chaos");
  await page.getByRole("button", { name: "Redemption refuses" }).click();
  await button(page, "Run").click();
  await expect(page.getByRole("button", { name: "As expected" })).toBeVisible();
  await mesh.fault("redemption", "off");
  await check("chaos", "Calls fail at once");

  await mesh.rest("POST", "/members/ada/spend", { redemption_id: "failed", points: 100 });
  await page.goto("/member?id=ada&spend=failed");
  await expect(steps(page).last()).toContainText("Compensated");
  await checkDialog("spend");
  await tab("Vouchers");
  await check("outage", "This cannot be loaded now");
  await page.goto("/nowhere");
  await check("not-found", "There is no page");

  await page.setViewportSize({ width: 360, height: 740 });
  await button(page, "Menu").click();
  await open("Members");
  await expect(page.getByRole("navigation")).toBeHidden();
  await button(page, "Use the dark theme").click();
  await page.reload();
  await expect(page.locator("html")).toHaveAttribute("data-mantine-color-scheme", "dark");
});

test("the scenarios' views are accessible, and fit a phone, in light and dark", async ({
  page,
  mesh,
}) => {
  const { check, open, tab } = tour(page);
  await mesh.member("ada", "Ada Okafor", ["249.99"]);
  await page.goto("/scenarios");
  await begin(page, "New scenario");
  await page.getByRole("radio", { name: "Welcome to Gold" }).check();
  await expect(page.getByRole("dialog")).toHaveCSS("opacity", "1");
  await expectFitToUse(page, "new-scenario");
  await confirm(page);
  await act(page, "Activate");
  await mesh.rest("POST", "/members/ada/earn", { purchase_id: "gold", amount: "300" });
  await expect(page.getByText("1 here")).toBeVisible();

  await button(page, "Add Send Email").click();
  await check("editor", "It needs a body");
  await button(page, "Undo").click();
  await tab("Dry run");
  await page.getByRole("combobox", { name: "Customer" }).fill("Ada");
  await page.getByRole("option", { name: "Ada Okafor" }).click();
  await page.getByRole("textbox", { name: "tier", exact: true }).fill("Gold");
  await button(page, "Play it through").click();
  await check("dry-run", "took 7 days");

  await open("Scenarios");
  await check("scenarios", "1 live of 1");
  await tab("Sending");
  await act(page, "Edit the sending policy", { "Most messages": "3" });
  await begin(page, "Suppress", { Customer: "ada" });
  await page.getByLabel("Channel", { exact: true }).focus();
  await page.getByLabel("Channel", { exact: true }).selectOption("SMS");
  await confirm(page);
  await expect(rows(page, "Suppressions")).toContainText([/Ada Okafor.*SMS/]);
  const address = { "Email or phone": "ada@example.com" };
  await act(page, "Record an opt-out", address);
  await act(page, "Look up an address", address);
  await expect(page.getByText("ada@example.com opted out of all messages")).toBeVisible();
  await act(page, "Delete an opt-out", address);
  await act(page, "Look up an address", address);
  await expect(page.getByText("ada@example.com has not opted out")).toBeVisible();
  await check("sending", "3 messages in 24 hours");
  await tab("Simulator");
  await check("simulator", "Accepted");
  await page.getByRole("link", { name: "Show its run" }).click();
  await check("run", "waits until");
});
