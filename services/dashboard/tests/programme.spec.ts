import { readFile } from "node:fs/promises";

import {
  act,
  begin,
  button,
  chooseCsv,
  confirm,
  expect,
  expectFigure,
  rows,
  steps,
  test,
} from "./fixtures";

test("rules, a promotion, a reward and an approval take effect", async ({ page, mesh }) => {
  await mesh.member("ann", "Ann");
  const tab = (name: string) => page.getByRole("tab", { name }).click();
  await page.goto("/programme");

  await test.step("a colleague's change is not overwritten", async () => {
    const save = await begin(page, "Edit earning", { "Points for each": "5" });
    await mesh.rest("PATCH", "/programme", { earn_rate: "4" });
    await save.click();
    await expect(page.getByRole("dialog").getByRole("alert")).toContainText(/version/i);
    await page.keyboard.press("Escape");
    await expect(page.getByText(/^Version 2/)).toBeVisible();
  });

  await act(page, "Edit earning", { "Points for each": "3" });
  await act(page, "Edit returns and adjustments", { "Points above": "50" });
  await act(page, "Edit expiry and leaving", { "Grace period": "14" });
  await expect(page.getByRole("row", { name: "Grace period" })).toContainText("14 days");
  await begin(page, "Edit tiers");
  await button(page, "Add a tier").click();
  await page.getByRole("group", { name: "Tier 4" }).getByLabel("Name").fill("Diamond");
  await page.getByRole("group", { name: "Tier 4" }).getByLabel("From").fill("1200");
  await confirm(page);
  await tab("Promotions");
  await act(page, "New promotion", { Name: "Double days", "Last day": "2099-12-31" });
  await expect(rows(page, "Promotions")).toHaveText([/Double days.*Running.*× 2/]);
  await tab("Rewards");
  await act(page, "New reward", {
    Name: "Coffee",
    "Price in points": "150",
    Stock: "3",
    Id: "coffee",
  });

  await page.goto("/member?id=ann");
  await act(page, "Earn", { Amount: "200" });
  await expectFigure(page, "Balance", "1,200");
  await expectFigure(page, "Tier", "Diamond");
  await act(page, "Adjust", { Points: "51", Reason: "Goodwill", "Your name": "Sam" });
  await begin(page, "Spend");
  await page.getByLabel("Reward").selectOption("coffee");
  await confirm(page);
  await expect(steps(page).last()).toContainText("Completed");

  await page.goto("/programme/approvals");
  await (await begin(page, "Approve +51 for ann", { "Your name": "Sam" })).click();
  await expect(page.getByRole("dialog")).toContainText("someone other than who asked");
  await page.getByLabel("Your name").fill("Kim");
  await confirm(page);
  await expect(page.getByText("Nothing is waiting")).toBeVisible();
  expect(await mesh.ledger("ann")).toEqual([1200, -150, 51]);

  await tab("Rewards");
  await expect(rows(page, "Rewards")).toHaveText([/Coffee.*2 of 3/]);
  await act(page, "Remove Coffee");
  await expect(page.getByText("No rewards yet")).toBeVisible();
  await tab("Promotions");
  await act(page, "Remove Double days");
  await expect(page.getByText("No promotions")).toBeVisible();
});

test("a file is previewed, imported once, and exported", async ({ page, mesh }) => {
  const csv = [
    "Customer ID;Name;Email;Guthaben",
    'old-1;"Okafor; Ada";ada@example.com;700',
    "old-2;Bo;bo@example.com;lots",
    "old-3;Chen;chen@example.com;25",
  ].join("\r\n");
  const choose = async () => {
    await page.goto("/programme/import");
    await chooseCsv(page, csv);
    await page
      .getByRole("combobox", { name: "Columns that were not recognised" })
      .fill("points=Guthaben");
    await page.keyboard.press("Enter");
    await expect(page.getByText("Guthaben → points")).toBeVisible();
  };
  await choose();
  await expect(rows(page, "Rows")).toHaveText([
    /^3.*"lots" is not a number/,
    /Okafor; Ada.*Accepted.*700/,
    /Chen.*Accepted.*25/,
  ]);
  expect(await mesh.rest("GET", "/customers")).toMatchObject({ customers: [] });

  await button(page, "Import 2 members").dblclick();
  await expect(page.getByText("Imported 2 members")).toBeVisible();
  await page.getByRole("link", { name: "Members" }).click();
  await expect(rows(page, "Members")).toHaveText([/Okafor; Ada.*Gold.*700/, /Chen.*Basic.*25/]);
  await choose();
  await expectFigure(page, "Here already", "2");
  await expect(button(page, "Import 0 members")).toBeDisabled();

  await page.getByRole("tab", { name: "Export" }).click();
  for (const [name, line] of [
    ["members", /old-1.*ada@example.com.*700/],
    ["ledger", /old-3.*25/],
  ] as const) {
    const download = page.waitForEvent("download");
    await button(page, `Download ${name}.csv`).click();
    expect(await readFile(await (await download).path(), "utf8")).toMatch(line);
  }
});
