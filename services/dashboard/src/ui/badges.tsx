import { Badge, Text } from "@mantine/core";

import { MemberState, type MemberStatus } from "#gen/loyalty/v1/member_pb";

import { useProgramme } from "../api/programme";
import type { Stream } from "../api/stream";
import { signed, words } from "./format";

const TIER_COLOURS = ["gray", "yellow", "violet", "cyan", "pink"];

/** By its rank, since a programme names its tiers as it likes. */
export const tierColour = (rank: number) => TIER_COLOURS[rank % TIER_COLOURS.length] ?? "gray";

export function TierBadge({ tier }: { tier: string }) {
  const rank = useProgramme({ everyMs: false }).data?.tiers.findIndex(({ name }) => name === tier);
  return <Badge color={tierColour(rank ?? 0)}>{tier}</Badge>;
}

export function StatusBadge({ status }: { status?: MemberStatus }) {
  if (!status) return <Badge color="gray">Not enrolled</Badge>;
  if (status.frozen) return <Badge color="red">Frozen</Badge>;
  if (status.erased) return <Badge color="gray">Erased</Badge>;
  const colours = { [MemberState.ACTIVE]: "teal", [MemberState.LEAVING]: "yellow" };
  return <StateBadge state={status.state} names={MemberState} colours={colours} />;
}

interface StateProps {
  state: number;
  /** The generated enum. */
  names: Record<number, string>;
  colours: Record<number, string>;
}

export function StateBadge({ state, names, colours }: StateProps) {
  return <Badge color={colours[state] ?? "gray"}>{words(names[state])}</Badge>;
}

export function LiveBadge({ stream }: { stream: Stream }) {
  if (stream.problem && !stream.problem.isPassing) return null;
  const waiting = stream.problem ? "Reconnecting" : "Connecting";
  return (
    <Badge variant="dot" color={stream.isLive ? "teal" : "yellow"}>
      {stream.isLive ? "Live" : waiting}
    </Badge>
  );
}

/** A change in points. */
export function Change({ points }: { points: bigint }) {
  return (
    <Text span size="sm" fw={600} c={points > 0n ? "var(--good)" : undefined} className="figures">
      {signed(points)}
    </Text>
  );
}
