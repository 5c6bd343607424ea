import { notifications } from "@mantine/notifications";
import { v4, v5 } from "uuid";

import { problemOf } from "./problem";

const REPEATED =
  "This repeated a try that had no answer, and counts once. For a second one, send it again.";

/**
 * Sends a write under an id that lasts until its outcome is known. After a lost reply, asking for
 * the same thing again is a repeat with one effect, even from a new dialog or after a reload.
 */
export async function once<T>(intent: unknown[], send: (id: string) => Promise<T>): Promise<T> {
  // Hashed, since an intent may hold a customer's details.
  const key = `intent:${v5(JSON.stringify(intent), v5.URL)}`;
  const id = sessionStorage.getItem(key) ?? v4();
  const isRepeat = sessionStorage.getItem(key) !== null;
  sessionStorage.setItem(key, id);
  try {
    const reply = await send(id);
    sessionStorage.removeItem(key);
    if (isRepeat) notifications.show({ message: REPEATED, color: "yellow", autoClose: 8_000 });
    return reply;
  } catch (error) {
    const { isPassing, reason } = problemOf(error);
    // The gateway's refusal says nothing of what became of an earlier try.
    const isAtTheDoor = reason === "CREDENTIALS_REQUIRED" || reason === "ROLE_REQUIRED";
    if (!isPassing && !(isRepeat && isAtTheDoor)) sessionStorage.removeItem(key);
    throw error;
  }
}
