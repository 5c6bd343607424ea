import type { DescMethod } from "@bufbuild/protobuf";
import { createContext, use } from "react";

import type { GetCallerResponse } from "#gen/access/v1/access_pb";

import { nameOf } from "./read";

export const Caller = createContext<GetCallerResponse | undefined>(undefined);

/** Tells which role a method needs, if the caller's is not enough. */
export function useRoleNeeded() {
  const caller = use(Caller);
  return (method: DescMethod) => caller?.rolesNeeded[nameOf(method)];
}
