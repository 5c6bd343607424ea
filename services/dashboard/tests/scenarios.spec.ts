import type { Locator, Page } from "@playwright/test";

import { act, begin, button, confirm, expect, rows, steps, test } from "./fixtures";

const canvas = (page: Page) => page.getByRole("application", { name: "Canvas" });
const node = (page: Page, name: string) => canvas(page).getByRole("group", { name, exact: true });
const edge = (page: Page, name: string) => canvas(page).getByLabel(name, { exact: true });
const state = (page: Page) => page.getByRole("status", { name: "State" });
const tab = (page: Page, name: string) => page.getByRole("tab", { name }).click();
const input = (page: Page, label: string) =>
  page.getByRole("tabpanel").getByLabel(new RegExp(`^${label}( \\*)?$`));

/** Suggestions may open over what comes next, until the focus has left. */
async function chooseCustomer(page: Page, id: string) {
  await input(page, "Customer").fill(id);
  await input(page, "Customer").blur();
}

async function dragEdge(page: Page, from: Locator, output: string, to: Locator) {
  await from.locator(`[data-handleid=${output}]`).hover();
  await page.mouse.down();
  await to.hover();
  await to.locator(".target").hover();
  await page.mouse.up();
}

test("a scenario is drawn and activated, and its runs take delivered and failed", async ({
  page,
  mesh,
}) => {
  await mesh.member("ann", "Ann");
  await mesh.member("bo", "Bo");
  await page.goto("/scenarios");
  await act(page, "New scenario", { Name: "Welcome" });

  const drop = async (name: string, y: number) => {
    await button(page, `Add ${name}`).dragTo(canvas(page), { targetPosition: { x: 320, y } });
    return node(page, name);
  };
  const trigger = await drop("Trigger", 70);
  await expect(trigger).toContainText("It needs an event from the catalogue");
  await input(page, "Event").selectOption("USER_REGISTERED");
  const email = await drop("Send Email", 230);
  await input(page, "Subject").fill("Welcome, {{ member.name }}");
  await input(page, "Text").fill("Good to have you.");
  const end = await drop("End", 400);
  // The nodes stand still once their problems are those of the graph as it is.
  await expect(end).toContainText("No path from the trigger leads here");
  await dragEdge(page, trigger, "next", email);
  await expect(email).not.toContainText("No path");
  await dragEdge(page, email, "delivered", end);
  await expect(end).not.toContainText("No path");
  await dragEdge(page, email, "failed", end);
  await button(page, "Undo").click();
  await expect(edge(page, "Send Email, failed, to End")).toHaveCount(0);
  await button(page, "Redo").click();
  await expect(edge(page, "Send Email, failed, to End")).toHaveCount(1);
  await act(page, "Activate");
  await expect(state(page)).toContainText(/Active.*Saved.*Version 1/);

  for (const [id, name, receipt, output] of [
    ["ann", "Ann", "Deliver", "delivered"],
    ["bo", "Bo", "Fail", "failed"],
  ] as const) {
    await tab(page, "Simulator");
    await chooseCustomer(page, id);
    await expect(input(page, "Event")).toHaveValue("USER_REGISTERED");
    await button(page, "Publish").click();
    await expect(email).toContainText("1 here");
    await expect(rows(page, "Outbound messages").first()).toContainText(`Welcome, ${name}`);
    await button(page, `${receipt}: Email to ${id}@example.com`).click();
    await expect(email).toContainText(`${output} 1`);

    await tab(page, "Runs");
    await rows(page, "Runs").getByRole("link", { name }).click();
    await expect(steps(page)).toContainText(["Trigger", `Send Email${output}`, "End"]);
    await expect(canvas(page).getByLabel(/: taken$/)).toHaveCount(2);
    await expect(edge(page, `Send Email, ${output}, to End: taken`)).toHaveCount(1);
  }
  await expect(state(page)).toContainText("2 runs, 0 live");
});

test("a ready-made scenario is tried, run, edited by two people, and deleted", async ({
  page,
  mesh,
}) => {
  await mesh.member("ann", "Ann", ["150"]);
  await page.goto("/scenarios");
  await begin(page, "New scenario");
  await page.getByRole("radio", { name: "Abandoned cart" }).check();
  await confirm(page);

  await tab(page, "Dry run");
  await chooseCustomer(page, "ann");
  await button(page, "Play it through").click();
  await expect(steps(page).nth(1)).toContainText(/timeout.*took 4 hours/);
  await expect(steps(page).nth(3)).toContainText("you have 150 points");
  await button(page, "Change the inputs").click();
  await button(page, "Add a later event").click();
  await button(page, "Play it through").click();
  await expect(steps(page).nth(1)).toContainText(/received.*took 1 hour/);
  await act(page, "Activate");

  // The reply to the first try is lost, and the second is the same event.
  await tab(page, "Simulator");
  await expect(page.getByText("No messages yet")).toBeVisible();
  await chooseCustomer(page, "ann");
  await input(page, "cart_id").fill("first");
  await mesh.fault("scenario", "lost_reply");
  await button(page, "Publish").click();
  await expect(page.getByText("It is safe to try again")).toBeVisible();
  await mesh.fault("scenario", "on");
  await button(page, "Publish").click();
  await expect(page.getByText("had been published already")).toBeVisible();
  await input(page, "cart_id").fill("second");
  await button(page, "Publish").click();
  await expect(state(page)).toContainText("2 runs, 2 live");

  // Without a mouse.
  await button(page, "Add Delay").press("Enter");
  await expect(node(page, "Delay")).toContainText("No path from the trigger");
  await node(page, "Remind").press("Enter");
  await input(page, "Failed leads to").selectOption("Delay");
  await expect(node(page, "Delay")).not.toContainText("No path");
  await node(page, "Remind").press("Delete");
  await expect(node(page, "Remind")).toBeHidden();
  await page.keyboard.press("Control+z");
  await expect(edge(page, "Remind, failed, to Delay")).toHaveCount(1);

  await page.getByRole("link", { name: "Mailbox" }).click();
  await button(page, "Stay").click();
  const path = `/scenarios/${page.url().split("/").at(-1)}`;
  const { scenario } = await mesh.rest<{ scenario: object }>("GET", path);
  await mesh.rest("PUT", path, { ...scenario, name: "Theirs" });
  await button(page, "Save").click();
  await expect(page.getByText("Someone else has saved this scenario")).toBeVisible();
  await button(page, "Keep mine").click();
  await act(page, "Activate");
  await expect(state(page)).toContainText(/Saved.*Version 2/);

  await tab(page, "Runs");
  await rows(page, "Runs").getByRole("link").first().click();
  await expect(page.getByText("on version 1")).toBeVisible();
  await expect(node(page, "Remind")).toBeVisible();
  await expect(node(page, "Delay")).toBeHidden();
  await expect(page.getByRole("link", { name: "Workflow" })).toHaveAttribute(
    "href",
    /workflows\/./,
  );
  await act(page, "Cancel run");
  await button(page, "All runs").click();
  await expect(rows(page, "Runs")).toContainText(["Cancelled", "Running"]);
  await button(page, "Pause").click();
  await act(page, "Cancel all runs");
  await expect(state(page)).toContainText(/Paused.*2 runs, 0 live/);
  await act(page, "Delete");
  await expect(page.getByText("No scenarios yet")).toBeVisible();
});
