import { timestampFromDate } from "@bufbuild/protobuf/wkt";
import { Button, Fieldset, NativeSelect, Stack, Text, TextInput } from "@mantine/core";
import { useInputState, useListState } from "@mantine/hooks";
import { IconPlayerPlay, IconPlus } from "@tabler/icons-react";
import { useState } from "react";
import { v4 } from "uuid";

import type { Graph } from "#gen/scenario/v1/graph_pb";
import type { OutboundMessage } from "#gen/scenario/v1/message_pb";
import { ScenarioService } from "#gen/scenario/v1/scenario_pb";

import { scenarios } from "../api/client";
import { EventFields, EventSelect, type FieldValues } from "../scenarios/catalogue";
import { CustomerInput } from "../scenarios/CustomerInput";
import { InlineForm } from "../ui/Action";
import { SECONDS_IN } from "../ui/format";
import { dataOf, nameIn, triggerOf } from "./graph";
import { DurationInput } from "./inputs";
import { kindOf } from "./kinds";
import { Path, PathHeading } from "./Path";
import { explained } from "./refusals";
import type { Trace } from "./Runs";

export interface Rehearsal extends Trace {
  messages: OutboundMessage[];
}

interface Later {
  key: string;
  type: string;
  seconds: number;
  fields: FieldValues;
}

interface Props {
  graph: Graph;
  result?: Rehearsal;
  onResult: (result?: Rehearsal) => void;
}

/** Plays the graph on the canvas, saved or not, for one customer. */
export function DryRun({ graph, result, onResult }: Props) {
  const [customerId, setCustomerId] = useState("");
  const [start, setStart] = useInputState("");
  const [fieldsByEvent, setFieldsByEvent] = useState<Record<string, FieldValues>>({});
  const [receipts, setReceipts] = useState<Record<string, string>>({});
  const [later, laterList] = useListState<Later>([]);

  if (result) {
    return (
      <Stack>
        <PathHeading run={result.run} back="Change the inputs" onBack={() => onResult()} />
        <Path {...result} />
      </Stack>
    );
  }
  const { event } = dataOf(triggerOf(graph));
  const fields = fieldsByEvent[event] ?? {};
  const sends = graph.nodes.filter(({ type }) => type.startsWith("send_"));
  const awaited = dataOf(graph.nodes.find(({ type }) => type === "wait_event")).event;
  const play = async () => {
    const { run, messages } = await scenarios.dryRun({
      graph,
      customerId,
      fields,
      startAt: start ? timestampFromDate(new Date(start)) : undefined,
      events: later.map(({ type, seconds, fields }) => ({
        type,
        fields,
        after: { seconds: BigInt(seconds) },
      })),
      receipts,
    });
    onResult(run && { run, graph, messages });
  };
  return (
    <InlineForm
      method={ScenarioService.method.dryRun}
      icon={IconPlayerPlay}
      confirm="Play it through"
      run={() => explained(play)}
    >
      <Text size="sm" c="dimmed">
        See one customer's path and timing, on virtual time. Nothing is sent.
      </Text>
      <CustomerInput value={customerId} onChange={setCustomerId} />
      <TextInput
        type="datetime-local"
        label={`${event || "The trigger"} happens at`}
        description="Now, if empty."
        max="9998-12-31T23:59"
        value={start}
        onChange={setStart}
      />
      <EventFields
        event={event}
        values={fields}
        onChange={(values) => setFieldsByEvent({ ...fieldsByEvent, [event]: values })}
      />
      {sends.map((node) => (
        <NativeSelect
          key={node.id}
          label={`Receipt for ${nameIn(graph, node)}`}
          data={kindOf(node).outputs}
          value={receipts[node.id] ?? "delivered"}
          onChange={(event) => setReceipts({ ...receipts, [node.id]: event.target.value })}
        />
      ))}
      {later.map((one, at) => (
        <LaterEvent
          key={one.key}
          legend={`Later event ${at + 1}`}
          event={one}
          onChange={(event) => laterList.setItem(at, event)}
          onRemove={() => laterList.remove(at)}
        />
      ))}
      <Button
        variant="default"
        leftSection={<IconPlus size={16} />}
        onClick={() =>
          laterList.append({ key: v4(), type: awaited, seconds: SECONDS_IN.hour, fields: {} })
        }
      >
        Add a later event
      </Button>
    </InlineForm>
  );
}

interface LaterProps {
  legend: string;
  event: Later;
  onChange: (event: Later) => void;
  onRemove: () => void;
}

function LaterEvent({ legend, event, onChange, onRemove }: LaterProps) {
  return (
    <Fieldset legend={legend} p="sm" miw={0}>
      <Stack gap="sm">
        <EventSelect
          value={event.type}
          onChange={(type) => onChange({ ...event, type, fields: {} })}
        />
        <DurationInput
          label="After the trigger"
          placeholder="0"
          value={event.seconds}
          onChange={(seconds) => onChange({ ...event, seconds })}
        />
        <EventFields
          event={event.type}
          values={event.fields}
          onChange={(fields) => onChange({ ...event, fields })}
        />
        <Button variant="default" size="xs" onClick={onRemove}>
          Remove this event
        </Button>
      </Stack>
    </Fieldset>
  );
}
