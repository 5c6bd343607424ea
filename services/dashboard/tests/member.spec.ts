import {
  act,
  begin,
  button,
  confirm,
  expect,
  expectFigure,
  figure,
  rows,
  steps,
  test,
} from "./fixtures";

test("a member's whole life", async ({ page, mesh }) => {
  await mesh.rest("PATCH", "/programme", { expiry_days: 10, expiry_warning_days: 30 });
  await page.goto("/members");
  await expect(page.getByText("No members yet")).toBeVisible();

  await test.step("is created, enrolled and edited", async () => {
    const create = await begin(page, "New member", {
      Name: "Ann",
      Email: "ann@",
      "Customer id": "ann",
    });
    await page.getByLabel("Enrol in the programme now").uncheck();
    await create.click();
    await expect(page.getByLabel("Email", { exact: true })).toHaveAttribute("aria-invalid", "true");
    await page.getByLabel("Email", { exact: true }).fill("ann@example.com");
    await confirm(page);
    await act(page, "Enrol");
    await act(page, "Edit", { Name: "Ann Lee" });
    await expect(page.getByRole("heading", { level: 1 })).toHaveText("Ann Lee");
  });

  await test.step("earns, here and at a till", async () => {
    await begin(page, "Earn", { Amount: "449.99", "Purchase id": "order-1" });
    await expect(page.getByText("Earns 449 points")).toBeVisible();
    await confirm(page);
    await expect(figure(page, "Tier")).toContainText("51 points to Gold");
    await expect(page.getByText("Live", { exact: true })).toBeVisible();
    await mesh.rest("POST", "/members/ann/earn", { purchase_id: "order-2", amount: "200" });
    await expectFigure(page, "Tier", "Gold");
    await expectFigure(page, "Expiring soon", "649");
  });

  await test.step("is refused a spend, spends, and is refunded", async () => {
    await (await begin(page, "Spend", { Points: "1000" })).click();
    await expect(page.getByRole("dialog")).toContainText("the member has 649");
    await page
      .getByRole("dialog")
      .getByLabel(/^Points/)
      .fill("500");
    await confirm(page);
    await expect(steps(page).last()).toContainText(/Completed.*US\$5\.00/);
    await page.keyboard.press("Escape");
    await expectFigure(page, "Balance", "149");
    await page.getByRole("tab", { name: "Vouchers" }).click();
    await act(page, /^Refund voucher/, { Reason: "Changed her mind" });
    await expect(rows(page, "Vouchers")).toHaveText([/Void/]);
    await page.getByRole("tab", { name: "Ledger" }).click();
  });

  await test.step("returns goods, and is given points", async () => {
    await act(page, "Return purchase order-2");
    await expectFigure(page, "Tier", "Basic");
    await act(page, "Adjust", { Points: "25", Reason: "Late delivery", "Your name": "Sam" });
    await expectFigure(page, "Balance", "474");
    await expect(rows(page, "Ledger")).toHaveText([
      /Adjustment.*Late delivery · Sam.*\+25/,
      /Return.*-200/,
      /Refund.*\+500/,
      /Spend.*Refunded.*-500/,
      /Earn.*\+200/,
      /Earn.*US\$449\.99.*\+449/,
    ]);
  });

  await test.step("leaves, rejoins, and is told of it", async () => {
    await act(page, "Leave", { Reason: "Moving" });
    await expect(page.getByRole("timer")).toContainText(
      /(29 days 23 hours|30 days) left to rejoin/,
    );
    await expect(button(page, "Earn")).toBeHidden();
    await act(page, "Rejoin");
    await expect(page.getByRole("timer")).toBeHidden();
    await page.getByRole("tab", { name: "Emails" }).click();
    await button(page, /voucher for 5.00/).click();
    await expect(page.getByRole("dialog")).toContainText("You spent 500 points");
    await page.keyboard.press("Escape");
  });

  await test.step("has a workflow in Temporal", async () => {
    const url = await page.getByRole("link", { name: "Workflow" }).getAttribute("href");
    const described = await fetch(String(url).replace("/namespaces/", "/api/v1/namespaces/"));
    expect(await described.text()).toContain("WORKFLOW_EXECUTION_STATUS_RUNNING");
  });

  await test.step("lets the grace period run out, and enrols again", async () => {
    await mesh.rest("PATCH", "/programme", { grace_period: "1s" });
    await act(page, "Leave");
    await expect(page.getByText("This membership has ended")).toBeVisible();
    await expectFigure(page, "Balance", "0");
    await act(page, "Enrol");
    await expect(button(page, "Earn")).toBeVisible();
  });

  await test.step("is erased", async () => {
    await act(page, "Erase");
    await expect(page.getByText("No members yet")).toBeVisible();
    await page.goto("/member?id=ann");
    await expect(page.getByText("The customer was erased")).toBeVisible();
    await expect(page.getByRole("main")).not.toContainText(/Ann Lee|Late delivery/);
  });
});

test("a spend is seen to be held, tried five times and compensated", async ({ page, mesh }) => {
  await mesh.member("ann", "Ann", ["500"]);
  await mesh.rest("POST", "/chaos/services/redemption/state", { state: "slow" });
  await page.goto("/member?id=ann");
  await act(page, "Spend", { Points: "100" });

  await expect(steps(page).first()).toContainText("Held 100 points");
  await expect(steps(page).last()).toContainText("Reserving the reward");
  await expect(figure(page, "Balance")).toContainText("100 points held");

  await mesh.fault("redemption", "off");
  await expect(steps(page).last()).toContainText("Compensated");
  const attempts = steps(page).filter({ hasText: /Attempt \d failed/ });
  await expect(attempts).toHaveText([
    /Attempt 1/,
    /Attempt 2/,
    /Attempt 3/,
    /Attempt 4/,
    /Attempt 5.*redemption is off/,
  ]);
  await page.keyboard.press("Escape");
  await expectFigure(page, "Balance", "500");
  expect(await mesh.ledger("ann")).toEqual([500, -100, 100]);
});

test("a long ledger is paged", async ({ page, mesh }) => {
  await mesh.member(
    "ann",
    "Ann",
    Array.from({ length: 22 }, (_, at) => String(at + 1)),
  );
  await page.goto("/member?id=ann");
  await expect(rows(page, "Ledger")).toHaveCount(20);
  await button(page, "Next").click();
  await expect(rows(page, "Ledger")).toHaveText([/US\$2\.00/, /US\$1\.00/]);
  await button(page, "Previous").click();
  await expect(rows(page, "Ledger").first()).toContainText("+22");
});

test("members are searched and paged, and their text stays text", async ({ page, mesh }) => {
  const [id, name] = ["a/../b?c=%2F#d", "<img src=x> <b>Zed</b>"];
  await mesh.member(id, name);
  for (let at = 10; at < 35; at++) {
    await mesh.rest("POST", "/customers", {
      customer_id: `c${at}`,
      name: `Guest ${at}`,
      phone: "5550100",
    });
  }
  await page.goto("/members");
  await expect(rows(page, "Members")).toHaveCount(20);
  await button(page, "Next").click();
  await expect(rows(page, "Members")).toHaveCount(6);
  await page.getByRole("searchbox").fill("guest 23");
  await expect(rows(page, "Members")).toHaveText([/Guest 23.*Not enrolled/]);
  await page.getByRole("searchbox").fill("nobody");
  await expect(page.getByText("Nobody matches")).toBeVisible();
  await page.getByRole("searchbox").clear();

  await page.getByRole("link", { name }).click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText(name);
  await page.reload();
  await expect(page.getByText(`Id ${id}`)).toBeVisible();
  await page.getByRole("link", { name: "Mailbox" }).click();
  await button(page, /Welcome/).click();
  await expect(page.getByRole("dialog")).toContainText(`Hello ${name},`);
});

test("a purchase is recorded with the keyboard alone", async ({ page, mesh }) => {
  await mesh.member("ann", "Ann");
  await page.goto("/");
  const reach = async (role: "link" | "button", name: string) => {
    const target = page.getByRole(role, { name, exact: true });
    await expect(target).toBeVisible();
    await expect(async () => {
      await page.keyboard.press("Tab");
      expect(await target.evaluate((node) => node === document.activeElement)).toBe(true);
    }).toPass({ intervals: [0], timeout: 30_000 });
    await page.keyboard.press("Enter");
  };
  await reach("link", "Members");
  await reach("link", "Ann");
  await reach("button", "Earn");
  await expect(page.getByLabel(/^Amount/)).toBeFocused();
  await page.keyboard.type("12\n");
  await expectFigure(page, "Balance", "12");
  await expect(button(page, "Earn")).toBeFocused();
});
