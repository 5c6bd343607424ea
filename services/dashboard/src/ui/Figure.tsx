import { Paper, Stack, Text } from "@mantine/core";
import type { ReactNode } from "react";

/** One number that matters, with what explains it underneath. */
export function Figure(props: { label: string; value: ReactNode; children?: ReactNode }) {
  return (
    <Paper withBorder p="md" role="group" aria-label={props.label} miw={0}>
      <Stack gap={4}>
        <Text size="sm" c="dimmed" fw={500}>
          {props.label}
        </Text>
        <Text component="div" fz={{ base: 22, sm: 28 }} fw={650} lh={1.2}>
          {props.value}
        </Text>
        <Text component="div" size="xs" c="dimmed">
          {props.children}
        </Text>
      </Stack>
    </Paper>
  );
}
