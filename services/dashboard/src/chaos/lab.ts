import { v4 } from "uuid";

import { chaos, customers } from "../api/client";
import { problemOf } from "../api/problem";
import { createStore } from "../api/store";
import { pause } from "../api/stream";
import { sentence } from "../ui/format";

/** Longer than the slowest spend that the default retry policy allows. */
const PATIENCE_MS = 120_000;
const POLL_MS = 300;

export interface Observation {
  saw: string;
  isAsExpected: boolean;
}

export interface Experiment {
  name: string;
  about: string;
  /** The service that it breaks. */
  service: string;
  expectations: string[];
  /** Yields what it saw for each expectation in turn. */
  run: (customerId: string) => AsyncGenerator<Observation>;
}

export interface Run {
  customerId: string;
  observations: Observation[];
  isRunning: boolean;
  /** Why it could not go on. */
  error?: string;
}

/** The last run of each experiment, by name. A run goes on while another view is open. */
export const runs = createStore<Record<string, Run>>({});

export async function start(experiment: Experiment) {
  if (Object.values(runs.get()).some((run) => run.isRunning)) return;
  const customerId = `experiment-${v4().slice(0, 8)}`;
  let run: Run = { customerId, observations: [], isRunning: true };
  const note = (change: Partial<Run>) => {
    run = { ...run, ...change };
    runs.set({ ...runs.get(), [experiment.name]: run });
  };
  const fail = (error: unknown) => note({ error: sentence(problemOf(error).message) });
  note({});
  try {
    await until(() => chaos.reset({}));
    const name = `Experiment: ${experiment.name}`;
    await until(() =>
      customers.createCustomer({ customerId, name, email: `${customerId}@example.com` }),
    );
    for await (const observation of experiment.run(customerId)) {
      note({ observations: [...run.observations, observation] });
    }
  } catch (error) {
    fail(error);
  }
  await setFault(experiment.service, "on").catch(fail);
  note({ isRunning: false });
}

/** Repeats a call through an outage, and until its reply is as wanted or patience runs out. */
export async function until<T>(
  call: () => Promise<T>,
  isWanted: (reply: T) => boolean = () => true,
) {
  const giveUpAt = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      const reply = await call();
      if (isWanted(reply) || Date.now() > giveUpAt) return reply;
    } catch (error) {
      if (!problemOf(error).isPassing || Date.now() > giveUpAt) throw error;
    }
    await pause(POLL_MS);
  }
}

export const setFault = (service: string, state: string) =>
  until(() => chaos.setState({ service, state }));

/** Starts a clock, which tells the time since. */
export function stopwatch() {
  const began = performance.now();
  return () => `${((performance.now() - began) / 1_000).toFixed(1)} s`;
}
