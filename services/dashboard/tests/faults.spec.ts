import { act, begin, button, confirm, expect, expectFigure, rows, steps, test } from "./fixtures";

test("a double click has one effect", async ({ page, mesh }) => {
  await page.goto("/members");
  await (await begin(page, "New member", { Name: "Ann", Phone: "555 0100" })).dblclick();
  await (await begin(page, "Earn", { Amount: "100" })).dblclick();
  await expectFigure(page, "Balance", "100");
  // Faster than any hand, and so before the button can be disabled.
  const spend = await begin(page, "Spend", { Points: "10" });
  await spend.evaluate((node: HTMLElement) => [node.click(), node.click()]);
  await expect(steps(page).last()).toContainText("Completed");

  const { customers } = await mesh.rest<{ customers: { id: string }[] }>("GET", "/customers");
  expect(customers).toHaveLength(1);
  expect(await mesh.ledger(customers[0]!.id)).toEqual([100, -10]);
});

test("a retry after a lost reply has one effect, even after a reload", async ({ page, mesh }) => {
  await mesh.member("ann", "Ann");
  await page.goto("/member?id=ann");
  const earn = await begin(page, "Earn", { Amount: "100" });
  await mesh.fault("loyalty", "lost_reply");
  for (let tries = 0; tries < 2; tries++) {
    const answered = page.waitForResponse(/EarnPoints/);
    await earn.click();
    await answered;
    await expect(page.getByRole("dialog")).toContainText("It is safe to try again");
  }
  await mesh.fault("loyalty", "on");
  expect(await mesh.ledger("ann")).toEqual([100]);

  await page.reload();
  await act(page, "Earn", { Amount: "100" });
  expect(await mesh.ledger("ann")).toEqual([100]);
  // Its outcome is known now, so the same again is another purchase.
  await act(page, "Earn", { Amount: "100" });
  expect(await mesh.ledger("ann")).toEqual([100, 100]);
});

test("each view reports an outage, and recovers by itself", async ({ page, mesh }) => {
  await mesh.member("ann", "Ann", ["70"]);
  const views = [
    ["/", "loyalty", "Worth US$0.70"],
    ["/members", "customer", "ann@example.com"],
    ["/member?id=ann", "loyalty", "430 points to Gold"],
    ["/programme", "loyalty", "Grace period after leaving"],
    ["/scenarios", "scenario", "No scenarios yet"],
    ["/mailbox", "email", "ann@example.com"],
  ] as const;
  for (const [path, service, content] of views) {
    await mesh.fault(service, "off");
    await page.goto(path);
    await expect(page.getByRole("alert").first()).toContainText(`${service} is off`);
    await mesh.fault(service, "on");
    await expect(page.getByText(content)).toBeVisible();
    await expect(page.getByRole("alert")).toHaveCount(0);
  }
});

test("live activity goes on after the whole stack has restarted", async ({ page, mesh }) => {
  await page.goto("/");
  await expect(page.getByText("All quiet")).toBeVisible();
  await mesh.member("ann", "Ann", ["70"]);
  await expect(rows(page, "Live activity")).toHaveText([/Ann.*Earned.*\+70/, /Ann.*Enrolled/]);
  await expectFigure(page, "Points outstanding", "70");

  await mesh.stop();
  await expect(page.getByRole("alert").first()).toContainText("The gateway cannot be reached");
  await mesh.startAgain();
  await mesh.rest("POST", "/members/ann/earn", { purchase_id: "later", amount: "5" });
  await expect(rows(page, "Live activity")).toHaveText([/\+5/, /\+70/, /Enrolled/]);
  await expectFigure(page, "Points earned", "75");
  await expect(page.getByRole("alert")).toHaveCount(0);
});

test("a fault is set, seen and reset, and a service is killed", async ({ page, mesh }) => {
  await page.goto("/chaos");
  const email = page.getByRole("region", { name: "Email" });
  const node = page
    .getByRole("list", { name: "Services" })
    .getByRole("listitem")
    .filter({ hasText: "Email" });
  await email.getByLabel("Fault").selectOption("Off");
  await expect(node).toContainText("Off");
  expect((await fetch(`${mesh.url}/api/emails`)).status).toBe(503);
  await expect(email).toContainText("1 call and 1 error");
  await expect(page.getByRole("link", { name: "1 fault" })).toBeVisible();

  await button(page, "Reset all").click();
  await expect(node).toContainText("Healthy");
  await begin(page, "Kill email");
  await confirm(page);
  const restarts = () =>
    mesh.cli("status", "--json").then(
      (status) =>
        (JSON.parse(status) as { processes: { email: { restarts: number } } }).processes.email
          .restarts,
      () => "not healthy yet",
    );
  await expect.poll(restarts).toBe(1);
});

test("each experiment turns out as expected", async ({ page }) => {
  await page.goto("/chaos");
  const experiments = {
    "Email outage": "1 welcome",
    "Redemption is off": "400 of 400 points, and 0 vouchers",
    "Redemption refuses": "Compensated after 1 attempt",
    "Redemption is slow": "with the spend pending",
    "The reply is lost": "Compensated after 5 attempts",
  };
  for (const [name, seen] of Object.entries(experiments)) {
    const choice = page.getByRole("button", { name });
    await choice.click();
    await button(page, "Run").click();
    await expect(choice).toContainText(/expected|Stopped/, { timeout: 60_000 });
    await expect(choice).toContainText("As expected");
    await expect(page.getByRole("table", { name: "Expected and observed" })).toContainText(seen);
  }
});

test("an experiment says so when it turns out otherwise", async ({ page, mesh }) => {
  await page.goto("/chaos");
  const choice = page.getByRole("button", { name: "Redemption is slow" });
  await choice.click();
  await button(page, "Run").click();
  await expect(steps(page).first()).toContainText("Held");
  await mesh.fault("redemption", "on");
  await expect(choice).toContainText("Unexpected");
  await expect(rows(page, "Expected and observed").nth(2)).toContainText("Completed");
});
