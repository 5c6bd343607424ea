import { create } from "@bufbuild/protobuf";
import { Group, NativeSelect, TextInput, type TextInputProps } from "@mantine/core";
import { useState } from "react";

import type { Field } from "#gen/scenario/v1/event_pb";
import { ConditionSchema, type Condition } from "#gen/scenario/v1/graph_pb";

import { Choice, isNumber, ValueInput } from "../scenarios/catalogue";
import { SECONDS_IN, unitOf } from "../ui/format";

interface CountProps extends Omit<TextInputProps, "value" | "onChange"> {
  value: number;
  onChange: (value: number) => void;
}

/** Takes only digits, since the graph has no place for other text. Zero shows as empty. */
export function CountInput({ value, onChange, ...input }: CountProps) {
  return (
    <TextInput
      inputMode="numeric"
      value={value || ""}
      onChange={({ target }) => /^\d{0,7}$/.test(target.value) && onChange(Number(target.value))}
      {...input}
    />
  );
}

/** The most that a draft can be saved with. Activation allows 400 days. */
const MAX_SECONDS = 2 ** 31 - 1;

/** Its value is in seconds. */
export function DurationInput({ value, onChange, ...input }: CountProps & { label: string }) {
  const [chosen, setChosen] = useState(unitOf(value));
  // An undo can bring back a value that the chosen unit does not divide.
  const unit = value % chosen === 0 ? chosen : unitOf(value);
  const set = (number: number, unit: number) => {
    if (number * unit > MAX_SECONDS) return;
    setChosen(unit);
    onChange(number * unit);
  };
  return (
    <Group gap="xs" grow align="end">
      <CountInput value={value / unit} onChange={(number) => set(number, unit)} {...input} />
      <NativeSelect
        aria-label={`Unit of: ${input.label}`}
        data={Object.entries(SECONDS_IN).map(([name, size]) => ({
          value: String(size),
          label: `${name}s`,
        }))}
        value={String(unit)}
        onChange={(event) => set(value / unit, Number(event.target.value))}
      />
    </Group>
  );
}

const EQUALITY = { "==": "is", "!=": "is not" };
const ORDER = { "<": "is under", "<=": "is at most", ">": "is over", ">=": "is at least" };

interface ConditionProps {
  label: string;
  none: string;
  /** By their whole names, such as "member.tier". */
  fields: Map<string, Field>;
  value?: Condition;
  onChange: (value?: Condition) => void;
}

export function ConditionInput({ fields, value, onChange, ...choice }: ConditionProps) {
  const field = fields.get(value?.field ?? "");
  const operators = isNumber(field) ? { ...EQUALITY, ...ORDER } : EQUALITY;
  return (
    <>
      <Choice
        names={[...fields.keys()]}
        description={field?.description}
        value={value?.field ?? ""}
        onChange={(field) =>
          onChange(field ? create(ConditionSchema, { field, operator: "==" }) : undefined)
        }
        {...choice}
      />
      {value?.field && (
        <Group gap="xs" grow align="start">
          <NativeSelect
            label="Comparison"
            data={Object.entries({ [value.operator]: value.operator, ...operators })
              .map(([value, label]) => ({ value, label }))
              .sort((a, b) => a.label.localeCompare(b.label))}
            value={value.operator}
            onChange={(event) => onChange({ ...value, operator: event.target.value })}
          />
          <ValueInput
            label="Value"
            field={field}
            value={value.value}
            onChange={(text) => onChange({ ...value, value: text })}
          />
        </Group>
      )}
    </>
  );
}
