import { create } from "@bufbuild/protobuf";
import { DurationSchema } from "@bufbuild/protobuf/wkt";
import { Checkbox, Code, Stack, Text, Textarea, TextInput } from "@mantine/core";
import type { ChangeEvent } from "react";

import type { Field } from "#gen/scenario/v1/event_pb";
import type { Node, NodeData } from "#gen/scenario/v1/graph_pb";

import { Choice, EventSelect, useCatalogue } from "../scenarios/catalogue";
import { Lines } from "../ui/Rows";
import type { Draft } from "./draft";
import { configure, dataOf, eventsAt } from "./graph";
import { ConditionInput, CountInput, DurationInput } from "./inputs";
import { kindOf, secondsOf } from "./kinds";

const under = (owner: string, fields: Field[]) =>
  fields.map((field) => [`${owner}.${field.name}`, field] as const);

/** The inputs for what a node of this type reads. */
export function Settings({ draft, node }: { draft: Draft; node: Node }) {
  const { fieldsOf, memberFields } = useCatalogue();
  const { id, type } = node;
  const data = dataOf(node);
  const readable = new Map([
    ...under("event", eventsAt(draft.graph, id).flatMap(fieldsOf)),
    ...under("member", memberFields),
  ]);

  const set = (settings: Partial<NodeData>) =>
    draft.edit((graph) => configure(graph, id, settings), `${id} ${Object.keys(settings).join()}`);
  const text = (name: "label" | "subject" | "body" | "html") => ({
    value: data[name],
    onChange: (event: ChangeEvent<{ value: string }>) => set({ [name]: event.target.value }),
  });
  const flag = (name: "once" | "transactional") => ({
    checked: data[name],
    onChange: () => set({ [name]: !data[name] }),
  });
  const duration = {
    value: secondsOf(data),
    onChange: (seconds: number) =>
      set({ duration: seconds ? create(DurationSchema, { seconds: BigInt(seconds) }) : undefined }),
  };
  const condition = {
    value: data.condition,
    onChange: (condition: NodeData["condition"]) => set({ condition }),
  };
  return (
    <>
      <TextInput label="Label" placeholder={kindOf(node).name} {...text("label")} />
      {(type === "trigger" || type === "wait_event") && (
        <>
          <EventSelect
            value={data.event}
            // The other two name fields of the event before.
            onChange={(event) => set({ event, condition: undefined, entryKey: "" })}
          />
          <ConditionInput
            label="Only if"
            none="Always"
            fields={new Map(under("event", fieldsOf(data.event)))}
            {...condition}
          />
        </>
      )}
      {type === "trigger" && (
        <>
          <Choice
            label="One live run for each"
            none="Customer"
            description="With a field, such as a cart's id, a customer can have a run for each value."
            names={fieldsOf(data.event).map(({ name }) => name)}
            value={data.entryKey}
            onChange={(entryKey) => set({ entryKey })}
          />
          <Checkbox label="A customer enters only once" {...flag("once")} />
        </>
      )}
      {type === "wait_event" && <DurationInput label="Timeout" required {...duration} />}
      {type === "delay" && <DurationInput label="Duration" required {...duration} />}
      {type === "condition" && (
        <ConditionInput label="Field" none="Choose a field" fields={readable} {...condition} />
      )}
      {type === "award_points" && (
        <CountInput
          label="Points"
          required
          value={Number(data.points)}
          onChange={(points) => set({ points: BigInt(points) })}
        />
      )}
      {type === "send_email" && <TextInput label="Subject" required {...text("subject")} />}
      {type === "send_push" && <TextInput label="Title" {...text("subject")} />}
      {type.startsWith("send_") && (
        <>
          <Textarea label="Text" required rows={5} resize="vertical" {...text("body")} />
          <Placeholders fields={readable} />
          {type === "send_email" && (
            <Textarea label="HTML alternative" rows={2} resize="vertical" {...text("html")} />
          )}
          <DurationInput label="Wait for a receipt" placeholder="1 day" {...duration} />
          <Checkbox
            label="Transactional"
            description="No marketing, so free of consent, the cap and quiet hours."
            {...flag("transactional")}
          />
        </>
      )}
    </>
  );
}

function Placeholders({ fields }: { fields: Map<string, Field> }) {
  return (
    <details>
      <Text component="summary" size="xs" c="dimmed">
        What a message can fill in
      </Text>
      <Stack gap={6} mt="xs">
        {[...fields].map(([name, { description }]) => (
          <Lines key={name} under={description}>
            <Code>{`{{ ${name} }}`}</Code>
          </Lines>
        ))}
      </Stack>
    </details>
  );
}
