import { Anchor, Group, Stack, Text } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { IconSend } from "@tabler/icons-react";
import { Link } from "react-router";

import { MessageState, type OutboundMessage } from "#gen/scenario/v1/message_pb";
import { ScenarioService } from "#gen/scenario/v1/scenario_pb";

import { useAction } from "../api/action";
import { scenarios } from "../api/client";
import { useRead } from "../api/read";
import { inRow, PermittedButton } from "../ui/Action";
import { StateBadge } from "../ui/badges";
import { dateTime, joined, words } from "../ui/format";
import { Letter } from "../ui/Letter";
import { Empty, Refused } from "../ui/Loaded";
import { Lines, PagedRows, usePages } from "../ui/Rows";
import { CHANNELS, scenarioUrl } from "./names";

const { listMessages, acknowledgeMessage } = ScenarioService.method;

const COLOURS = {
  [MessageState.QUEUED]: "yellow",
  [MessageState.ACCEPTED]: "indigo",
  [MessageState.DELIVERED]: "teal",
  [MessageState.FAILED]: "red",
};
const RECEIPTS = [
  { label: "Deliver", state: MessageState.DELIVERED, reason: "" },
  { label: "Fail", state: MessageState.FAILED, reason: "SIMULATED" },
];

/** What every scenario has sent, newest first. */
export function Outbound() {
  const pages = usePages();
  return (
    <PagedRows
      label="Outbound messages"
      read={useRead(listMessages, pages.request, { everyMs: 1_500 })}
      pages={pages}
      rowsOf={(page) => page.messages}
      keyOf={({ id }) => id}
      columns={[{ header: "Newest first", cell: (message) => <Message message={message} /> }]}
      empty={
        <Empty
          icon={IconSend}
          title="No messages yet"
          about="Publish the event that triggers an active scenario."
        />
      }
    />
  );
}

function Message({ message }: { message: OutboundMessage }) {
  const { id, channel, state, reason, subject, body, html, scenarioId, runId } = message;
  const [isOpen, { toggle }] = useDisclosure();
  const { run, isBusy, problem } = useAction();
  const to = `${CHANNELS[channel]} to ${message.to || message.customerId}`;
  const acknowledge = async (receipt: MessageState, reason: string) => {
    const reply = await scenarios.acknowledgeMessage({ messageId: id, state: receipt, reason });
    if (reply.state !== receipt) return `Its state is ${words(MessageState[reply.state])} instead`;
  };
  return (
    <Stack gap={6}>
      <Group justify="space-between" wrap="nowrap" align="start">
        <Lines under={joined(to, dateTime(message.createdAt), words(reason))}>
          <Anchor
            component="button"
            size="sm"
            fw={500}
            ta="left"
            lineClamp={2}
            aria-expanded={isOpen}
            onClick={toggle}
          >
            {subject || body || "No text"}
          </Anchor>
        </Lines>
        <StateBadge state={state} names={MessageState} colours={COLOURS} />
      </Group>
      {isOpen && <Letter body={body} html={html} />}
      <Group gap={6}>
        {[MessageState.QUEUED, MessageState.ACCEPTED].includes(state) &&
          RECEIPTS.map(({ label, state, reason }) => (
            <PermittedButton
              key={label}
              method={acknowledgeMessage}
              disabled={isBusy}
              onClick={() => run(() => acknowledge(state, reason))}
              {...inRow(`${label}: ${to}`)}
            >
              {label}
            </PermittedButton>
          ))}
        <Anchor component={Link} to={scenarioUrl(scenarioId, runId)} preventScrollReset>
          <Text size="xs">Show its run</Text>
        </Anchor>
      </Group>
      <Refused problem={problem} />
    </Stack>
  );
}
