import { rm } from "node:fs/promises";

import { test as base, expect, type Locator, type Page } from "@playwright/test";

import { startMesh, type Mesh } from "./mesh";

export { expect };

export const test = base.extend<{ config: string; mesh: Mesh }>({
  config: ["", { option: true }],
  mesh: async ({ config }, use, info) => {
    const directory = info.outputPath("mesh");
    const mesh = await startMesh(directory, config);
    await use(mesh);
    await mesh.stop();
    // A failure keeps its logs.
    if (info.status === "passed") await rm(directory, { recursive: true });
  },
  baseURL: ({ mesh }, use) => use(mesh.url),
  // Whatever a test does, no script may fail, break the security policy, or reach for another site.
  page: async ({ page, mesh }, use) => {
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.stack ?? error.message));
    page.on("console", (message) => {
      const isOfACall = message.text().startsWith("Failed to load resource");
      if (message.type() === "error" && !isOfACall) faults.push(message.text());
    });
    page.on("request", (request) => {
      if (new URL(request.url()).origin !== mesh.url) faults.push(request.url());
    });
    await use(page);
    expect(faults).toEqual([]);
  },
});

export const button = (within: Page | Locator, name: string | RegExp) =>
  within.getByRole("button", { name, exact: true });

export const figure = (page: Page, name: string) => page.getByRole("group", { name, exact: true });

/** Waits until the figure with this label shows this value. */
export const expectFigure = (page: Page, name: string, value: string) =>
  expect(figure(page, name).getByText(value, { exact: true })).toBeVisible();

export const rows = (page: Page, table: string) =>
  page.getByRole("table", { name: table, exact: true }).locator("tbody tr");

export const steps = (page: Page) =>
  page.getByRole("list", { name: "Steps" }).getByRole("listitem");

/** Opens an action's dialog and fills it in, by the start of each label. Returns the button that sends it. */
export async function begin(
  page: Page,
  action: string | RegExp,
  inputs: Record<string, string> = {},
) {
  await button(page, action).click();
  const dialog = page.getByRole("dialog");
  for (const [label, value] of Object.entries(inputs)) {
    await dialog.getByLabel(new RegExp(`^${label}`)).fill(value);
  }
  return dialog.locator("[type=submit]");
}

/** Sends the open dialog, and waits until it has closed. */
export async function confirm(page: Page) {
  const submit = page.getByRole("dialog").locator("[type=submit]");
  await submit.click();
  await expect(submit).toBeHidden();
}

export async function act(page: Page, action: string | RegExp, inputs?: Record<string, string>) {
  await begin(page, action, inputs);
  await confirm(page);
}

export const chooseCsv = (page: Page, text: string) =>
  page
    .locator("input[type=file]")
    .setInputFiles({ name: "members.csv", mimeType: "text/csv", buffer: Buffer.from(text) });
