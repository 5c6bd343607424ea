import { notifications } from "@mantine/notifications";
import { useEffect, useRef, useState } from "react";

import { problemOf, type Problem } from "./problem";
import { refresh } from "./read";

/** Runs one write at a time, and announces the text that it returns. */
export function useAction() {
  // State would be too late for the second half of a double click.
  const isRunning = useRef(false);
  const [state, setState] = useState<{ isBusy: boolean; problem?: Problem }>({ isBusy: false });
  // A dialog may be closed while its write goes on.
  const isShown = useRef(true);
  useEffect(() => {
    isShown.current = true;
    return () => void (isShown.current = false);
  }, []);

  async function run(write: () => Promise<string | void>) {
    if (isRunning.current) return;
    isRunning.current = true;
    setState({ isBusy: true });
    let problem: Problem | undefined;
    try {
      const message = await write();
      if (message) notifications.show({ message, color: "teal", role: "status" });
    } catch (error) {
      problem = problemOf(error);
      if (!isShown.current) {
        const doubt = problem.isPassing ? ". It may or may not have gone through." : "";
        notifications.show({ message: problem.message + doubt, color: "red", autoClose: false });
      }
    }
    isRunning.current = false;
    setState({ isBusy: false, problem });
    refresh();
  }
  return {
    ...state,
    run: (write: () => Promise<string | void>) => void run(write),
    dismiss: () => setState(({ isBusy }) => ({ isBusy })),
  };
}
