import which from "which";

const executablePath = process.env.CHROMIUM ?? which.sync("chromium", { nothrow: true });
if (!executablePath) throw new Error("put chromium on PATH, or set CHROMIUM to a Chrome's path");

export const launchOptions = { executablePath, args: ["--disable-gpu"] };
