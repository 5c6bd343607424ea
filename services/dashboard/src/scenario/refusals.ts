import { ConnectError } from "@connectrpc/connect";

import { problemOf } from "../api/problem";

/** The service's own words speak of etags and of nodes' ids, which the editor never shows. */
const EXPLANATIONS: Record<string, string> = {
  ETAG_MISMATCH: "nothing was written, since someone else has just changed this scenario",
  SCENARIO_INVALID:
    "the flow has problems to mend first. They are marked on its nodes, and listed in the scenario's properties",
};

/** Does a call, and puts its refusal in the editor's terms. */
export async function explained<T>(call: () => Promise<T>) {
  try {
    return await call();
  } catch (error) {
    const { reason, code } = problemOf(error);
    const explanation = EXPLANATIONS[reason];
    throw explanation ? new ConnectError(explanation, code) : error;
  }
}
