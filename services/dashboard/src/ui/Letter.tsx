import { Code, Paper, Text } from "@mantine/core";

const AS_WRITTEN = { whiteSpace: "pre-wrap" };

/** A message's text. Its HTML is shown as source, so that nothing in it can load or run. */
export function Letter({ subject, body, html }: { subject?: string; body: string; html: string }) {
  return (
    <Paper withBorder p="sm" bg="var(--canvas)">
      {subject && (
        <Text size="sm" fw={600} mb={4}>
          {subject}
        </Text>
      )}
      <Text size="sm" style={AS_WRITTEN}>
        {body}
      </Text>
      {html && (
        <details>
          <Text component="summary" size="xs" c="dimmed" mt="xs">
            The HTML alternative's source
          </Text>
          <Code block mt="xs" style={AS_WRITTEN}>
            {html}
          </Code>
        </details>
      )}
    </Paper>
  );
}
