// `make dev`: runs Vite, and then the command in the arguments, whose gateway takes its pages from Vite.

import { spawn } from "node:child_process";

import { createServer } from "vite";

const vite = await createServer({ root: import.meta.dirname, server: { host: "127.0.0.1" } });
await vite.listen();

const [program = "", ...options] = process.argv.slice(2);
const address = new URL(vite.resolvedUrls?.local[0] ?? "").host;
const stack = spawn(program, options, {
  stdio: "inherit",
  env: { ...process.env, LOYALTY_DASHBOARD__DEV_SERVER: address },
});
stack.on("exit", (code) => process.exit(code ?? 1));
process.on("exit", () => stack.kill());
// The stack hears Ctrl-C too, and this waits until it has stopped.
process.on("SIGINT", () => {});
