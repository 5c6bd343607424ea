import { act, button, expect, expectFigure, test } from "./fixtures";
import { expectFitToUse } from "./fitness";

test.use({ config: "access.required = true\nchaos.enabled = false" });

test("signing in shows what the role allows, until the key is revoked", async ({ page, mesh }) => {
  const key = (name: string, role: string) =>
    mesh.cli("key", "create", "--name", name, "--role", role);
  const [support, operator] = [await key("sam", "support"), await key("root", "operator")];
  await mesh.member("ann", "Ann", [], operator);
  const graph = { nodes: [{ id: "start", type: "trigger" }] };
  await mesh.rest("PUT", "/scenarios/hello", { name: "Hello", graph }, operator);
  const signIn = async (secret: string) => {
    await page.getByLabel(/^API key or token/).fill(secret);
    await button(page, "Sign in").click();
  };

  await page.goto("/member?id=ann");
  await signIn("not-a-key");
  await expect(page.getByRole("alert")).toHaveText("The key is unknown or revoked.");
  await expectFitToUse(page, "sign-in");
  await signIn(support);
  await act(page, "Earn", { Amount: "10" });
  await expectFigure(page, "Balance", "10");
  await expect(page.getByRole("table", { name: "Ledger" })).toContainText("key:sam");

  await expect(button(page, "Erase")).toBeDisabled();
  await button(page, "Erase").focus();
  await button(page, "Erase").hover();
  await expect(page.getByRole("tooltip")).toHaveText("Needs the manager role");
  await page.goto("/scenario/hello");
  await expect(page.getByRole("group", { name: "Trigger" })).toBeVisible();
  await expect(button(page, "Activate")).toBeDisabled();
  await expect(page.getByRole("group", { name: "Palette" })).toBeHidden();
  await page.getByRole("link", { name: "Chaos" }).click();
  await expect(page.getByText("Chaos is not enabled here")).toBeVisible();

  await mesh.cli("key", "revoke", "sam");
  await page.getByRole("link", { name: "Mailbox" }).click();
  await expect(page.getByText("no longer accepted")).toBeVisible();
  await signIn(await key("till-1", "till"));
  await expect(page.getByRole("alert")).toContainText("needs the role support");
  await expectFitToUse(page, "forbidden");

  await button(page, "Sign out").click();
  await expect(page.getByRole("heading", { name: "Sign in" })).toBeVisible();
  expect(await page.evaluate(() => sessionStorage.getItem("secret"))).toBeNull();
});
