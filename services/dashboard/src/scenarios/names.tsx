import { Badge } from "@mantine/core";

import { ScenarioState, type Scenario } from "#gen/scenario/v1/graph_pb";
import { Channel } from "#gen/scenario/v1/message_pb";

import { StateBadge } from "../ui/badges";

export const scenarioUrl = (id: string, run?: string) =>
  `/scenario/${id}${run ? `?run=${encodeURIComponent(run)}` : ""}`;

export const CHANNELS: Record<number, string> = {
  [Channel.EMAIL]: "Email",
  [Channel.PUSH]: "Push",
  [Channel.SMS]: "SMS",
};

const COLOURS = { [ScenarioState.ACTIVE]: "teal", [ScenarioState.PAUSED]: "yellow" };

export function ScenarioBadges({ scenario }: { scenario: Scenario }) {
  return (
    <>
      <StateBadge state={scenario.state} names={ScenarioState} colours={COLOURS} />
      {scenario.hasChanges && <Badge color="indigo">Changes to activate</Badge>}
    </>
  );
}
