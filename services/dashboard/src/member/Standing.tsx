import { timestampMs, type Timestamp } from "@bufbuild/protobuf/wkt";
import { Alert, Progress, SimpleGrid } from "@mantine/core";
import { useInterval } from "@mantine/hooks";
import { IconHourglass, IconSnowflake } from "@tabler/icons-react";
import { useState } from "react";

import type { GetCustomerStatusResponse } from "#gen/loyalty/v1/loyalty_pb";
import { MemberState, type Balance, type MemberStatus } from "#gen/loyalty/v1/member_pb";

import { useProgramme } from "../api/programme";
import { Figure } from "../ui/Figure";
import { count, date, dateTime, day, plural, points, span } from "../ui/format";

const LOTS_SHOWN = 3;

export function Standing({ member }: { member: GetCustomerStatusResponse }) {
  const { balance, status, expiringSoon } = member;
  if (!balance || !status) return null;
  const lots = expiringSoon?.lots ?? [];
  return (
    <>
      <Notice status={status} />
      <SimpleGrid cols={{ base: 2, md: 4 }}>
        <Figure label="Balance" value={count(balance.points)}>
          {balance.heldPoints > 0n
            ? `And ${points(balance.heldPoints)} held for a spend`
            : "Points that can be spent"}
        </Figure>
        <Figure label="Tier" value={balance.tier}>
          <NextTier balance={balance} />
        </Figure>
        <Figure label="Lifetime points" value={count(balance.lifetimePoints)}>
          Since {date(status.enrolledAt)}
        </Figure>
        <Figure label="Expiring soon" value={count(expiringSoon?.points ?? 0n)}>
          {lots.length === 0 && "Nothing is about to expire"}
          {lots.slice(0, LOTS_SHOWN).map((lot) => (
            <div key={lot.lastDay}>
              {count(lot.points)} after {day(lot.lastDay)}
            </div>
          ))}
          {lots.length > LOTS_SHOWN && `And on ${plural(lots.length - LOTS_SHOWN, "later day")}`}
        </Figure>
      </SimpleGrid>
    </>
  );
}

function NextTier({ balance: { tier, lifetimePoints } }: { balance: Balance }) {
  const tiers = useProgramme().data?.tiers ?? [];
  const rank = tiers.findIndex(({ name }) => name === tier);
  const [now, next] = [tiers[rank], tiers[rank + 1]];
  if (!now) return null;
  if (!next) return "The highest tier";
  // A member's tier follows a change of the thresholds only with their next purchase.
  const missing = next.threshold > lifetimePoints ? next.threshold - lifetimePoints : 0n;
  const percent = 100 - Number((100n * missing) / (next.threshold - now.threshold));
  return (
    <>
      <Progress
        value={Math.max(percent, 0)}
        aria-label={`Progress to ${next.name}`}
        size="sm"
        mb={6}
      />
      {points(missing)} to {next.name}
    </>
  );
}

function Notice({ status }: { status: MemberStatus }) {
  if (status.frozen) {
    return (
      <Alert color="red" icon={<IconSnowflake />} title="This member is frozen">
        Redis and Temporal disagree about them, so nothing can change until an operator repairs
        that.
      </Alert>
    );
  }
  if (status.state === MemberState.LEAVING && status.graceEndsAt) {
    return (
      // Not an alert, or a screen reader would read out every tick.
      <Alert color="yellow" icon={<IconHourglass />} title="In the grace period" role="timer">
        <Countdown to={status.graceEndsAt} /> left to rejoin. The points are forfeited on{" "}
        {dateTime(status.graceEndsAt)}.
        {status.leaveReason && <div>Reason for leaving: {status.leaveReason}</div>}
      </Alert>
    );
  }
  if (status.state !== MemberState.EXPIRED) return null;
  return (
    <Alert color="gray" title="This membership has ended" role="note">
      {status.erased
        ? "The customer was erased. The ledger stays, with nothing personal in it."
        : "The grace period ran out, and the points were forfeited."}
    </Alert>
  );
}

function Countdown({ to }: { to: Timestamp }) {
  const [now, setNow] = useState(Date.now);
  useInterval(() => setNow(Date.now()), 1_000, { autoInvoke: true });
  return <b>{span(Math.max(0, Math.floor((timestampMs(to) - now) / 1_000)))}</b>;
}
