import { Anchor, Box, Code, Group, Stack, Text } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";

import { joined } from "../ui/format";
import { resolve, typeOf, type Description, type Schema } from "./openapi";

/** A contract's comment, which has paragraphs, lists and `code`, and no other markup. */
export function Prose({ text }: { text: string }) {
  if (!text) return null;
  const parts = text.replace(/(?<!\n)\n(?![\n -])/g, " ").split("`");
  return (
    <Text size="sm" maw="90ch" style={{ whiteSpace: "pre-line" }}>
      {parts.map((part, at) => (at % 2 ? <Code key={at}>{part}</Code> : part))}
    </Text>
  );
}

interface Props {
  api: Description;
  schema: Schema;
}

export function Fields({ api, schema }: Props) {
  const { properties = {}, oneOf = [], enum: choices, description = "" } = resolve(api, schema);
  if (choices) return <Prose text={description} />;
  const fields = [
    ...Object.entries(properties).toSorted(
      ([, a], [, b]) => (a["x-order"] ?? 0) - (b["x-order"] ?? 0),
    ),
    ...oneOf.map((one) => [typeOf(one), one] as const),
  ];
  return (
    <Stack gap="xs">
      {fields.map(([name, field]) => (
        <Field key={name} api={api} name={name} schema={field} />
      ))}
    </Stack>
  );
}

export function Field({ api, name, note, schema }: Props & { name: string; note?: string }) {
  // Opened on demand, since a message may contain itself.
  const [isOpen, { toggle }] = useDisclosure();
  const inner = resolve(api, schema);
  const hasParts = inner.properties ?? inner.oneOf ?? inner.enum;
  return (
    <Box pl="sm" style={{ borderLeft: "2px solid var(--mantine-color-default-border)" }}>
      <Group gap="xs" align="baseline">
        <Text size="sm" ff="monospace" fw={600}>
          {name}
        </Text>
        {hasParts ? (
          <Anchor component="button" size="xs" aria-expanded={isOpen} onClick={toggle}>
            {typeOf(schema)} {isOpen ? "▾" : "▸"}
          </Anchor>
        ) : (
          <Text size="xs" c="dimmed">
            {joined(typeOf(schema), note)}
          </Text>
        )}
      </Group>
      <Prose text={schema.description ?? ""} />
      {isOpen && (
        <Box mt="xs">
          <Fields api={api} schema={schema} />
        </Box>
      )}
    </Box>
  );
}
