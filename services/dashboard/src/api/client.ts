import { Code, ConnectError, createClient, type Interceptor } from "@connectrpc/connect";
import { createGrpcWebTransport } from "@connectrpc/connect-web";

import { AccessService } from "#gen/access/v1/access_pb";
import { ChaosService } from "#gen/chaos/v1/chaos_pb";
import { CustomerService } from "#gen/customer/v1/customer_pb";
import { EmailService } from "#gen/email/v1/email_pb";
import { LoyaltyService } from "#gen/loyalty/v1/loyalty_pb";
import { RedemptionService } from "#gen/redemption/v1/redemption_pb";
import { ScenarioService } from "#gen/scenario/v1/scenario_pb";

import { needsSignIn, savedSecret } from "./session";

const credentials: Interceptor = (next) => async (request) => {
  const secret = savedSecret();
  // Sign-in brings its own, and shows a refusal itself.
  if (request.header.has("authorization")) return next(request);
  if (secret) request.header.set("authorization", `Bearer ${secret}`);
  try {
    return await next(request);
  } catch (error) {
    const isRefused = ConnectError.from(error).code === Code.Unauthenticated;
    if (isRefused && secret === savedSecret()) needsSignIn.set(true);
    throw error;
  }
};

export const transport = createGrpcWebTransport({
  baseUrl: location.origin,
  defaultTimeoutMs: 10_000,
  interceptors: [credentials],
});

export const access = createClient(AccessService, transport);
export const chaos = createClient(ChaosService, transport);
export const customers = createClient(CustomerService, transport);
export const email = createClient(EmailService, transport);
export const loyalty = createClient(LoyaltyService, transport);
export const redemption = createClient(RedemptionService, transport);
export const scenarios = createClient(ScenarioService, transport);

/** For a call that works through up to a thousand members. */
export const BULK = { timeoutMs: 60_000 };
