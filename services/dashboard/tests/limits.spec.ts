import { act, begin, expect, test } from "./fixtures";

test("the currency dialog restates a reward, and the preview shows the purchase limit", async ({
  page,
  mesh,
}) => {
  await mesh.member("ann", "Ann");
  await mesh.rest("PUT", "/rewards/mug", { name: "Mug", points: 300, value: "5.50" });
  await page.goto("/programme");

  await act(page, "Edit earning", { "Maximum points": "50" });
  await expect(page.getByText(/^Version 2/)).toBeVisible();
  await act(page, "Edit currency", {
    "New currency": "JPY",
    "Points for each": "0.01",
    "What a point": "1.5",
    "Value of Mug": "800",
  });
  expect(await mesh.rest("GET", "/rewards")).toMatchObject({
    rewards: [{ value: "800", currency: "JPY" }],
  });

  await page.goto("/member?id=ann");
  await begin(page, "Earn", { Amount: "5100" });
  await expect(page.getByRole("dialog")).toContainText("would earn 51 points");
});
