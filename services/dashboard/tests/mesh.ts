import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";

import { expect } from "@playwright/test";

/** The command that runs the binary. */
const [LOYALTY = "", ...PREFIX] = (process.env.LOYALTY ?? "../../target/debug/loyalty").split(" ");

/** Shorter waits than the defaults, though a failing spend still stays open long enough to be seen. */
const QUICK = `
chaos.error_delay = "300ms"
temporal.retry.spend = { attempt_timeout = "2s", first_backoff = "1s", max_backoff = "1s" }
temporal.retry.until_heard.max_backoff = "1s"
`;

export type Mesh = Awaited<ReturnType<typeof startMesh>>;

/** A real `loyalty up`, with its data in `directory`. */
export async function startMesh(directory: string, config: string) {
  const [dataDir, configFile] = [join(directory, "data"), join(directory, "config.toml")];
  await mkdir(directory, { recursive: true });
  await writeFile(configFile, QUICK + config);
  const env = { ...process.env, LOYALTY_API_KEY: undefined, LOYALTY_ADDRESS: undefined };

  async function launch(port: string) {
    const options = ["up", "--port", port, "--data-dir", dataDir, "--config", configFile];
    const up = spawn(LOYALTY, [...PREFIX, ...options], { env, stdio: ["ignore", "pipe", "pipe"] });
    const ended = once(up, "exit");
    let errors = "";
    up.stderr.on("data", (text) => (errors += text));
    for await (const line of createInterface(up.stdout)) {
      const port = /^ready on localhost:(\d+)/.exec(line)?.[1];
      if (port) return { port, stop: () => (up.kill(), ended) };
    }
    throw new Error(`the stack did not come up: ${errors}`);
  }
  let up = await launch("0");
  const url = `http://localhost:${up.port}`;

  /** A REST call that must succeed. */
  async function rest<T>(method: string, path: string, body?: object, key?: string) {
    const headers = key ? { authorization: `Bearer ${key}` } : undefined;
    const response = await fetch(`${url}/api${path}`, {
      method,
      headers,
      body: JSON.stringify(body),
    });
    const text = await response.text();
    expect(response.status, `${method} ${path}: ${text}`).toBe(200);
    return JSON.parse(text) as T;
  }

  return {
    url,
    rest,
    stop: () => up.stop(),
    startAgain: async () => void (up = await launch(up.port)),
    async cli(...words: string[]) {
      const all = [...PREFIX, ...words, "--data-dir", dataDir];
      return (await promisify(execFile)(LOYALTY, all, { env })).stdout.trim();
    },
    fault: (service: string, state: string) =>
      rest("POST", `/chaos/services/${service}/state`, { state }),
    /** Creates and enrols a member, who then buys for each of these amounts. */
    async member(id: string, name: string, amounts: string[] = [], key?: string) {
      const email = `${id.replace(/\W/g, "")}@example.com`;
      const path = `/members/${encodeURIComponent(id)}`;
      await rest("POST", "/customers", { customer_id: id, name, email }, key);
      await rest("POST", `${path}/enroll`, {}, key);
      for (const [at, amount] of amounts.entries()) {
        await rest("POST", `${path}/earn`, { purchase_id: `order-${at + 1}`, amount }, key);
      }
    },
    /** The points of a member's entries, oldest first. */
    async ledger(id: string) {
      const page = await rest<{ transactions: { points: string }[] }>(
        "GET",
        `/members/${id}/transactions`,
      );
      return page.transactions.map(({ points }) => Number(points)).reverse();
    },
  };
}
