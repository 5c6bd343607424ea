import { readFile } from "node:fs/promises";
import { connect } from "node:net";

import { act, expect, rows, test } from "./fixtures";

interface Manifest {
  processes: { redis: { address: string } };
}

test("dead letters are deleted one at a time or all at once", async ({ page, mesh }, info) => {
  const manifestText = await readFile(info.outputPath("mesh/data/run/stack.json"), "utf8");
  const { address } = (JSON.parse(manifestText) as Manifest).processes.redis;
  const { hostname, port } = new URL(`redis://${address}`);
  const commands = [1, 2, 3].map((index) => `XADD scenario:{p0}:events ${index}-0 event invalid`);
  connect(Number(port), hostname)
    .end(`${commands.join("\r\n")}\r\n`)
    .resume();
  const countRecords = async (): Promise<number> =>
    (await mesh.rest<{ records: unknown[] }>("GET", "/scenario-set-aside")).records.length;
  await expect.poll(countRecords).toBe(3);

  await page.goto("/scenarios");
  await expect(rows(page, "Set aside")).toHaveCount(3);
  await act(page, /^Delete .* offset 2$/);
  await expect(rows(page, "Set aside")).toContainText(["offset 3", "offset 1"]);
  await act(page, "Delete all");
  await expect(rows(page, "Set aside")).toHaveCount(0);
  expect(await countRecords()).toBe(0);
});
