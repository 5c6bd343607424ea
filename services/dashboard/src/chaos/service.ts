import type { ServiceState, ServiceTraffic } from "#gen/chaos/v1/chaos_pb";

export type Service = ServiceState & { traffic?: ServiceTraffic };

/** Each state's name, and what it does to a call. */
export const STATES: Record<string, { label: string; about: string }> = {
  on: { label: "No fault", about: "Calls go through." },
  off: { label: "Off", about: "Calls fail at once." },
  slow: { label: "Slow", about: "Calls are held, then go through." },
  error: { label: "Error", about: "Calls are refused." },
  lost_reply: { label: "Lost reply", about: "The work is done, but nobody hears." },
};

/** The worst that is true of it. */
export function conditionOf({ healthy, state, percent }: Service) {
  if (!healthy) return { label: "Down", colour: "red" };
  if (state === "on") return { label: "Healthy", colour: "teal" };
  const share = percent < 100 ? ` ${percent}%` : "";
  return { label: (STATES[state]?.label ?? state) + share, colour: "yellow" };
}

export const sum = (counts: number[] = []) => counts.reduce((sum, count) => sum + count, 0);
