import { RedemptionState } from "#gen/loyalty/v1/member_pb";

import { chaos, email, loyalty, redemption } from "../api/client";
import { count, plural, points, words } from "../ui/format";
import { setFault, stopwatch, until, type Experiment, type Observation } from "./lab";
import { sum } from "./service";

export const SPEND_ID = "experiment";
const ATTEMPTS = 5;

async function* emailOutage(customerId: string): AsyncGenerator<Observation> {
  await setFault("email", "off");
  const [began, elapsed] = [Date.now(), stopwatch()];
  const { balance } = await until(() => loyalty.enroll({ customerId }));
  yield { saw: `Enrolled in ${elapsed()}.`, isAsExpected: balance !== undefined };

  const failures = await until(
    async () => {
      const { services } = await chaos.getTraffic({});
      const seconds = Math.ceil((Date.now() - began) / 1_000);
      return sum(services.find(({ service }) => service === "email")?.errors.slice(-seconds));
    },
    (failures) => failures >= 2,
  );
  yield { saw: `${plural(failures, "call")} to email failed.`, isAsExpected: failures >= 2 };

  await setFault("email", "on");
  const healed = stopwatch();
  const { emails } = await until(
    () => email.listEmails({ customerId }),
    ({ emails }) => emails.length > 0,
  );
  const welcomes = emails.filter(({ template }) => template === "welcome").length;
  yield { saw: `${plural(welcomes, "welcome")} after ${healed()}.`, isAsExpected: welcomes === 1 };
}

/** A new member who earns, and then spends some of it while redemption has a fault. */
async function beginSpend(customerId: string, fault: string) {
  const earn = async (purchaseId: string, amount: string) =>
    (await until(() => loyalty.earnPoints({ customerId, purchaseId, amount }))).pointsEarned;
  await until(() => loyalty.enroll({ customerId }));
  let earned = await earn("first", "400");
  const price = { case: "points", value: (earned + 3n) / 4n } as const;
  const key = { customerId, redemptionId: SPEND_ID };
  const read = () => loyalty.getRedemption(key);
  const balance = async () => (await until(() => loyalty.getBalance({ customerId }))).balance;

  await setFault("redemption", fault);
  const elapsed = stopwatch();
  // It answers PENDING just before this deadline.
  await until(() => loyalty.spendPoints({ ...key, price }, { timeoutMs: 1_000 }));
  return {
    async held(): Promise<Observation> {
      // Under load the spend may still be queued.
      const { now } = await until(
        async () => ({ spend: (await read()).redemption, now: await balance() }),
        ({ spend, now }) => now?.heldPoints !== 0n || spend?.state !== RedemptionState.PENDING,
      );
      return {
        saw: `${points(now?.heldPoints ?? 0n)} held, and ${count(now?.points ?? 0n)} free.`,
        isAsExpected: now?.heldPoints === price.value && now.points === earned - price.value,
      };
    },
    async earnsMeanwhile(): Promise<Observation> {
      const took = stopwatch();
      const more = await earn("second", "25");
      const saw = `Earned ${points(more)} in ${took()}`;
      earned += more;
      const state = (await until(read)).redemption?.state ?? RedemptionState.UNSPECIFIED;
      return {
        saw: `${saw}, with the spend ${words(RedemptionState[state]).toLowerCase()}.`,
        isAsExpected: state === RedemptionState.PENDING,
      };
    },
    async compensatedAfter(attempts: number): Promise<Observation> {
      const { redemption, failedAttempts } = await until(
        read,
        ({ redemption }) => redemption?.state !== RedemptionState.PENDING,
      );
      const state = redemption?.state ?? RedemptionState.UNSPECIFIED;
      // The quick first try has the number 0, and may itself be the one that is refused.
      const last = Math.max(1, ...failedAttempts.map(({ number }) => number));
      return {
        saw: `${words(RedemptionState[state])} after ${plural(last, "attempt")} and ${elapsed()}.`,
        isAsExpected: state === RedemptionState.COMPENSATED && last === attempts,
      };
    },
    async nothingLost(): Promise<Observation> {
      await setFault("redemption", "on");
      const now = await balance();
      const { vouchers } = await until(() => redemption.listVouchers({ customerId }));
      return {
        saw: `${count(now?.points ?? 0n)} of ${points(earned)}, and ${plural(vouchers.length, "voucher")}.`,
        isAsExpected: now?.points === earned && now.heldPoints === 0n && vouchers.length === 0,
      };
    },
  };
}

const HELD = "The points are held while the spend is open.";
const NOTHING_LOST = "The member has every point, and no voucher.";

/** To the spend, a reply that is lost looks just like a service that is off. */
const unanswered = (fault: string) => ({
  service: "redemption",
  expectations: [
    HELD,
    "Five attempts fail, and it is compensated: by default after 15 s.",
    NOTHING_LOST,
  ],
  async *run(customerId: string) {
    const spend = await beginSpend(customerId, fault);
    yield spend.held();
    yield spend.compensatedAfter(ATTEMPTS);
    yield spend.nothingLost();
  },
});

export const EXPERIMENTS: Experiment[] = [
  {
    name: "Email outage",
    about: "A customer enrols while the email service is off.",
    service: "email",
    expectations: [
      "Enrolling does not wait for the email.",
      "The welcome is tried again and again.",
      "Once email is back, exactly one welcome arrives.",
    ],
    run: emailOutage,
  },
  {
    name: "Redemption is off",
    about: "A member spends while the redemption service is off.",
    ...unanswered("off"),
  },
  {
    name: "Redemption refuses",
    about: "A member spends, and the redemption service says no.",
    service: "redemption",
    expectations: ["A refusal is not retried: it is compensated after one attempt.", NOTHING_LOST],
    async *run(customerId) {
      const spend = await beginSpend(customerId, "error");
      yield spend.compensatedAfter(1);
      yield spend.nothingLost();
    },
  },
  {
    name: "Redemption is slow",
    about: "A member spends, and every attempt to reserve the reward times out.",
    service: "redemption",
    expectations: [
      HELD,
      "The member can earn meanwhile.",
      "Five attempts time out, and it is compensated: by default after 65 s.",
      NOTHING_LOST,
    ],
    async *run(customerId) {
      const spend = await beginSpend(customerId, "slow");
      yield spend.held();
      yield spend.earnsMeanwhile();
      yield spend.compensatedAfter(ATTEMPTS);
      yield spend.nothingLost();
    },
  },
  {
    name: "The reply is lost",
    about: "The redemption service does reserve a voucher, but loyalty never hears of it.",
    ...unanswered("lost_reply"),
  },
];
