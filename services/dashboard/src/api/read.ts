import type {
  DescMessage,
  DescMethod,
  DescMethodUnary,
  MessageInitShape,
  MessageShape,
} from "@bufbuild/protobuf";
import { keepPreviousData, QueryClient, useQuery, type QueryKey } from "@tanstack/react-query";
import { useState } from "react";

import { transport } from "./client";
import { problemOf, type Problem } from "./problem";

const REFRESH_MS = 5_000;
export const RETRY_MS = 1_500;

// "always", since a gateway on this machine answers even if the browser thinks it is offline.
export const queries = new QueryClient({
  defaultOptions: { queries: { retry: false, networkMode: "always" } },
});

/** Loading has neither. After a failure it has the problem, and perhaps what was read before. */
export interface Read<T> {
  data?: T;
  problem?: Problem;
  /** The data answers an earlier request. */
  isBehind?: boolean;
}

interface Options<T> {
  /** How often to read again while the tab is visible. With "once", not even after a write. */
  everyMs?: number | false | "once" | ((data?: T) => number | false);
  enabled?: boolean;
  /** Shows the last answer until that of a changed request is there. */
  keepsPrevious?: boolean;
}

/** Keeps something current, and keeps trying through an outage. */
export function useLoad<T>(
  queryKey: QueryKey,
  load: (signal: AbortSignal) => Promise<T>,
  { everyMs = REFRESH_MS, enabled, keepsPrevious }: Options<T> = {},
): Read<T> {
  const query = useQuery<T>({
    queryKey,
    queryFn: ({ signal }) => load(signal),
    enabled,
    placeholderData: keepsPrevious ? keepPreviousData : undefined,
    staleTime: everyMs === "once" ? "static" : everyMs === false ? 60_000 : 0,
    refetchInterval: ({ state }) => {
      if (state.error && problemOf(state.error).isPassing) return RETRY_MS;
      if (everyMs === "once") return false;
      return typeof everyMs === "function" ? everyMs(state.data) : everyMs;
    },
  });
  // A query with no data forgets its error during each new try, which would make the view flicker.
  const [lastError, setLastError] = useState(query.error);
  if (query.error && query.error !== lastError) setLastError(query.error);
  const isTryingAgain = query.errorUpdateCount > 0 && query.dataUpdatedAt === 0;
  const error = isTryingAgain ? (query.error ?? lastError) : query.error;

  const problem = error ? problemOf(error) : undefined;
  const isVoid = problem && (!problem.isPassing || query.isPlaceholderData);
  return { data: isVoid ? undefined : query.data, problem, isBehind: query.isPlaceholderData };
}

export function useRead<I extends DescMessage, O extends DescMessage>(
  method: DescMethodUnary<I, O>,
  request: MessageInitShape<I>,
  options?: Options<MessageShape<O>>,
) {
  const call = async (signal: AbortSignal) =>
    (await transport.unary(method, signal, undefined, undefined, request)).message;
  return useLoad([nameOf(method), request], call, options);
}

/** One of the JSON files that the gateway serves beside the dashboard. */
export function useDocument<T>(path: string) {
  const load = async (signal: AbortSignal) => {
    const response = await fetch(path, { signal });
    if (!response.ok) throw new Error(`the gateway answered ${response.status}`);
    return (await response.json()) as T;
  };
  return useLoad([path], load, { everyMs: false });
}

/** Reads again what these methods gave, or else everything. */
export function refresh(...methods: DescMethod[]) {
  const keys = methods.length > 0 ? methods.map((method) => [nameOf(method)]) : [[]];
  for (const queryKey of keys) void queries.invalidateQueries({ queryKey });
}

export const nameOf = (method: DescMethod) => `${method.parent.typeName}/${method.name}`;
