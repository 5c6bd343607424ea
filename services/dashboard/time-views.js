// For `make bench`: prints how many milliseconds each view of the gateway at the URL in the arguments
// takes to load, until it has a heading and nothing is loading. Each is the median of three.

import { chromium } from "@playwright/test";

import { launchOptions } from "./browser.js";

const PATHS = [
  "/",
  "/members",
  "/member?id=member-0",
  "/programme",
  "/scenarios",
  "/mailbox",
  "/chaos",
  "/reference",
];

const browser = await chromium.launch(launchOptions);
const page = await browser.newPage({ baseURL: process.argv[2] });
/** @type {Record<string, number | undefined>} */
const medians = {};
for (const path of PATHS) {
  const times = [];
  while (times.length < 3) {
    const began = performance.now();
    await page.goto(path);
    await page.waitForFunction(
      () => document.querySelector("main h1") && !document.querySelector("[aria-label=Loading]"),
    );
    times.push(performance.now() - began);
  }
  medians[path] = times.sort((a, b) => a - b)[1];
}
await browser.close();
console.log(JSON.stringify(medians));
