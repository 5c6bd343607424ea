import { NativeSelect, TextInput } from "@mantine/core";

import { FieldKind, type Field } from "#gen/scenario/v1/event_pb";
import { ScenarioService } from "#gen/scenario/v1/scenario_pb";

import { useRead } from "../api/read";

/** All that the dashboard knows of events and of members' fields comes from here. */
export function useCatalogue() {
  const read = useRead(ScenarioService.method.getCatalogue, {}, { everyMs: false });
  const { eventTypes = [], memberFields = [] } = read.data ?? {};
  const find = (event: string) => eventTypes.find(({ name }) => name === event);
  const fieldsOf = (event: string) => find(event)?.fields ?? [];
  return { read, eventTypes, memberFields, find, fieldsOf };
}

interface ChoiceProps {
  label: string;
  description?: string;
  /** What the choice of none is called. */
  none: string;
  names: string[];
  required?: boolean;
  value: string;
  onChange: (value: string) => void;
}

/** One of some names. A value that is not among them still shows, so that it can be mended. */
export function Choice({ none, names, onChange, ...select }: ChoiceProps) {
  const all = [...new Set([...names, select.value])].filter(Boolean);
  return (
    <NativeSelect
      data={[{ value: "", label: none }, ...all]}
      onChange={(event) => onChange(event.target.value)}
      {...select}
    />
  );
}

export function EventSelect(
  props: Pick<ChoiceProps, "value" | "onChange"> & Partial<Pick<ChoiceProps, "names">>,
) {
  const { eventTypes, find } = useCatalogue();
  return (
    <Choice
      label="Event"
      required
      none="Choose an event"
      names={eventTypes.map(({ name }) => name)}
      description={find(props.value)?.description}
      {...props}
    />
  );
}

interface ValueProps extends Pick<ChoiceProps, "label" | "description" | "value" | "onChange"> {
  field?: Field;
}

const NUMBERS: Record<number, { pattern: string; title: string }> = {
  [FieldKind.INTEGER]: { pattern: "-?\\d+", title: "A whole number" },
  [FieldKind.DECIMAL]: { pattern: "-?\\d+(\\.\\d+)?", title: "A number such as 19.99" },
};

export const isNumber = (field?: Field) => field !== undefined && field.kind in NUMBERS;

/** A value of the kind that this field holds. */
export function ValueInput({ field, ...input }: ValueProps) {
  if (field?.kind === FieldKind.BOOLEAN) {
    return <Choice none="Not set" names={["true", "false"]} {...input} />;
  }
  return (
    <TextInput
      {...NUMBERS[field?.kind ?? FieldKind.TEXT]}
      {...input}
      onChange={(event) => input.onChange(event.target.value)}
    />
  );
}

export type FieldValues = Record<string, string>;

interface FieldsProps {
  event: string;
  values: FieldValues;
  onChange: (values: FieldValues) => void;
}

/** An input for each field of an event. An empty one is left out of the values. */
export function EventFields({ event, values, onChange }: FieldsProps) {
  const set = (name: string, value: string) => {
    const entries = Object.entries({ ...values, [name]: value });
    onChange(Object.fromEntries(entries.filter(([, value]) => value !== "")));
  };
  return useCatalogue()
    .fieldsOf(event)
    .map((field) => (
      <ValueInput
        key={field.name}
        field={field}
        label={field.name}
        description={field.description}
        value={values[field.name] ?? ""}
        onChange={(value) => set(field.name, value)}
      />
    ));
}
