import { Code, ConnectError } from "@connectrpc/connect";

import { ErrorInfoSchema } from "#gen/error_details_pb";

/** Why a call failed. */
export interface Problem {
  code: Code;
  /** Such as INSUFFICIENT_POINTS. */
  reason: string;
  message: string;
  /** The request's field that is at fault. */
  field?: string;
  /** It says nothing about the request, which may or may not have taken effect. */
  isPassing: boolean;
}

const PASSING_CODES = [
  Code.Canceled,
  Code.DeadlineExceeded,
  Code.Internal,
  Code.ResourceExhausted,
  Code.Unavailable,
  Code.Unknown,
];
const PASSING_REASONS = ["CUSTOMER_CHECK_FAILED", "FAULT_INJECTED", "MEMBER_FROZEN"];

export function problemOf(thrown: unknown): Problem {
  const error = ConnectError.from(thrown);
  const [info] = error.findDetails(ErrorInfoSchema);
  const reason = info?.reason ?? "";
  // This is how fetch reports that there was no answer.
  const isOffline = error.cause instanceof TypeError;
  return {
    code: error.code,
    reason,
    message: isOffline ? "the gateway cannot be reached" : error.rawMessage,
    field: info?.metadata.field,
    isPassing: PASSING_CODES.includes(error.code) || PASSING_REASONS.includes(reason),
  };
}
