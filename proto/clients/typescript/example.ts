// A new member earns points, spends them, and tries to spend too many.

import { ConnectError, createClient, type Interceptor } from "@connectrpc/connect";
import { createGrpcWebTransport } from "@connectrpc/connect-web";
import { CustomerService } from "loyaltymesh/customer/v1/customer_pb";
import { ErrorInfoSchema } from "loyaltymesh/google/rpc/error_details_pb";
import { LoyaltyService } from "loyaltymesh/loyalty/v1/loyalty_pb";
import { RedemptionState } from "loyaltymesh/loyalty/v1/member_pb";

const { LOYALTY_ADDRESS = "localhost:8080", LOYALTY_API_KEY } = process.env;

const authorize: Interceptor = (next) => (request) => {
  if (LOYALTY_API_KEY) request.header.set("authorization", `Bearer ${LOYALTY_API_KEY}`);
  return next(request);
};

/** The stable name of what went wrong, if the error has one. */
function reason(error: unknown): string | undefined {
  return ConnectError.from(error).findDetails(ErrorInfoSchema)[0]?.reason;
}

// gRPC-Web, which a browser can speak too.
const transport = createGrpcWebTransport({
  baseUrl: `http://${LOYALTY_ADDRESS}`,
  interceptors: [authorize],
});
const customers = createClient(CustomerService, transport);
const loyalty = createClient(LoyaltyService, transport);

// No two customers share an email, so each run makes one up.
const email = `ann-${crypto.randomUUID()}@example.com`;
const { customer } = await customers.createCustomer({ name: "Ann", email });
const { id: customerId, name } = customer!;
const enrolled = await loyalty.enroll({ customerId });
console.log(`Enrolled ${name} in the ${enrolled.balance?.tier} tier`);

// The ids are yours. Repeating a call with the same id has no second effect.
const earned = await loyalty.earnPoints({ customerId, purchaseId: "order-1", amount: "649.99" });
console.log(`Earned ${earned.pointsEarned} points, and is now ${earned.balance?.tier}`);

// A spend that is compensated or still pending is an OK reply too, so look at its state.
const price = { case: "points", value: 500n } as const;
const spent = await loyalty.spendPoints({ customerId, redemptionId: "gift-1", price });
if (spent.redemption?.state !== RedemptionState.COMPLETED) {
  throw new Error("The spend did not complete", { cause: spent.redemption });
}
const { voucher } = spent.redemption;
console.log(
  `Spent 500 points on a voucher for ${voucher?.value} ${voucher?.currency},`,
  `with ${spent.balance?.points} left`,
);

try {
  await loyalty.spendPoints({ customerId, redemptionId: "gift-2", price });
} catch (error) {
  console.log(`Could not spend 500 more: ${reason(error) ?? String(error)}`);
}
