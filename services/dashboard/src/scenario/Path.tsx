import { timestampMs, type Timestamp } from "@bufbuild/protobuf/wkt";
import { Badge, Button, Group, Text, Timeline } from "@mantine/core";
import { IconArrowLeft } from "@tabler/icons-react";

import type { Graph } from "#gen/scenario/v1/graph_pb";
import type { OutboundMessage } from "#gen/scenario/v1/message_pb";
import { RunState, type Run, type Step } from "#gen/scenario/v1/run_pb";

import { StateBadge } from "../ui/badges";
import { dateTime, joined, sentence, span, words } from "../ui/format";
import { Letter } from "../ui/Letter";
import { nameIn, nodeOf } from "./graph";
import { kindOf } from "./kinds";

const COLOURS = {
  [RunState.RUNNING]: "indigo",
  [RunState.COMPLETED]: "teal",
  [RunState.STOPPED]: "red",
};
const OUTPUT_COLOURS: Record<string, string> = { failed: "red", timeout: "yellow", false: "gray" };

export const RunBadge = ({ run }: { run: Run }) => (
  <StateBadge state={run.state} names={RunState} colours={COLOURS} />
);

/** Stands over a path. It takes the focus, since what was pressed to show the path has gone. */
export function PathHeading(props: { run?: Run; back: string; onBack: () => void }) {
  return (
    <Group justify="space-between">
      <Button
        variant="default"
        size="xs"
        autoFocus
        leftSection={<IconArrowLeft size={14} />}
        onClick={(event) => event.detail > 1 || props.onBack()}
      >
        {props.back}
      </Button>
      {props.run && <RunBadge run={props.run} />}
    </Group>
  );
}

const ms = (at?: Timestamp) => (at ? timestampMs(at) : 0);

function timing(run: Run, { enteredAt, leftAt, until }: Step) {
  const stayed = Math.floor((ms(leftAt) - ms(enteredAt)) / 1_000);
  const isWaiting = run.state === RunState.RUNNING && !leftAt && until;
  return joined(
    dateTime(enteredAt),
    stayed > 0 && `took ${span(stayed)}`,
    isWaiting && `waits until ${dateTime(until)} at the latest`,
  );
}

/** A run's steps and their timing, with any of `messages` that they sent. */
export function Path(props: { run: Run; graph: Graph; messages?: OutboundMessage[] }) {
  const { run, graph, messages } = props;
  return (
    <>
      <Timeline bulletSize={26} lineWidth={2} role="list" aria-label="Steps" aria-live="polite">
        {run.steps.map((step, at) => {
          const node = nodeOf(graph, step.nodeId);
          const { icon: Icon } = kindOf(node);
          const message = messages?.find(({ id }) => id === step.messageId);
          return (
            <Timeline.Item key={at} role="listitem" bullet={<Icon size={14} />}>
              <Group gap={6}>
                <Text size="sm" fw={500}>
                  {nameIn(graph, node)}
                </Text>
                {step.output && step.output !== "next" && (
                  <Badge color={OUTPUT_COLOURS[step.output] ?? "teal"}>{step.output}</Badge>
                )}
              </Group>
              <Text size="xs" c="dimmed" mb={message && 6}>
                {joined(words(step.reason), timing(run, step))}
              </Text>
              {message && (
                <Letter subject={message.subject} body={message.body} html={message.html} />
              )}
            </Timeline.Item>
          );
        })}
      </Timeline>
      {run.reason && <Text size="sm">{sentence(`it stopped: ${run.reason}`)}</Text>}
    </>
  );
}
