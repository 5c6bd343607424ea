import type { CallOptions } from "@connectrpc/connect";
import { useDocumentVisibility } from "@mantine/hooks";
import { useEffect, useEffectEvent, useState } from "react";

import { problemOf, type Problem } from "./problem";
import { RETRY_MS } from "./read";

export const pause = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

export interface Stream {
  isLive: boolean;
  problem?: Problem;
}

/**
 * Follows a server stream, and opens it again whenever it ends. A hidden tab closes its own:
 * without HTTP/2, all tabs share six connections.
 */
export function useStream<T>(
  open: (options: CallOptions) => AsyncIterable<T>,
  receive: (message: T) => void,
  fail?: (problem: Problem) => void,
): Stream {
  const [stream, setStream] = useState<Stream>({ isLive: false });
  const isVisible = useDocumentVisibility() === "visible";
  const follow = useEffectEvent(async (signal: AbortSignal) => {
    while (!signal.aborted) {
      try {
        for await (const message of open({ signal, timeoutMs: 0 })) {
          setStream((before) => (before.isLive ? before : { isLive: true }));
          receive(message);
        }
      } catch (error) {
        if (signal.aborted) return;
        const problem = problemOf(error);
        setStream({ isLive: false, problem });
        fail?.(problem);
        if (problem.reason === "ROLE_REQUIRED") return;
      }
      await pause(RETRY_MS);
    }
  });
  useEffect(() => {
    const stop = new AbortController();
    if (isVisible) void follow(stop.signal);
    return () => stop.abort();
  }, [isVisible]);
  return stream;
}
