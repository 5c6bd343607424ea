import { Group, Paper, Stack, Text, Title } from "@mantine/core";
import { useId, type ReactNode } from "react";

interface Props {
  title: string;
  about?: ReactNode;
  actions?: ReactNode;
  children?: ReactNode;
}

function Heading({ title, about, actions, order, id }: Props & { order: 1 | 2; id?: string }) {
  return (
    <Group justify="space-between" gap="sm">
      <Stack gap={2} flex={actions && about ? "1 1 16rem" : undefined} miw={0}>
        <Title order={order} id={id}>
          {title}
        </Title>
        {about && (
          <Text component="div" c="dimmed" size="sm">
            {about}
          </Text>
        )}
      </Stack>
      {actions && <Group gap="xs">{actions}</Group>}
    </Group>
  );
}

/** A whole view. `tab` names it in the browser's history, if its title is not fit for that. */
export function Page({ children, tab, ...heading }: Props & { tab?: string }) {
  return (
    <Stack gap="lg">
      <title>{`${tab ?? heading.title} · Loyalty Mesh`}</title>
      <Heading order={1} {...heading} />
      {children}
    </Stack>
  );
}

/** A titled part of a view. */
export function Panel({ children, ...heading }: Props) {
  const id = useId();
  return (
    <Paper component="section" aria-labelledby={id} withBorder p="md" h="100%" miw={0}>
      <Stack h="100%">
        <Heading order={2} id={id} {...heading} />
        {children}
      </Stack>
    </Paper>
  );
}
