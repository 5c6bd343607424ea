import { defineConfig } from "@playwright/test";

import { launchOptions } from "./browser.js";

export default defineConfig({
  testDir: "tests",
  // Each test has a whole stack to itself.
  workers: 2,
  fullyParallel: true,
  forbidOnly: true,
  timeout: 180_000,
  expect: { timeout: 30_000 },
  reporter: "list",
  use: {
    launchOptions,
    actionTimeout: 30_000,
    locale: "en-GB",
    timezoneId: "UTC",
    reducedMotion: "reduce",
    screenshot: "only-on-failure",
  },
});
