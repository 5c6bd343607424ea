import {
  Alert,
  Badge,
  Button,
  Divider,
  Grid,
  Group,
  Loader,
  NavLink,
  Stack,
  Table,
  Text,
  ThemeIcon,
  Title,
} from "@mantine/core";
import { IconCheck, IconPlayerPlay, IconX } from "@tabler/icons-react";
import { useState } from "react";

import { SpendSteps } from "../member/SpendSteps";
import { MemberLink, memberWorkflow, WorkflowLink } from "../ui/links";
import { Panel } from "../ui/Page";
import { EXPERIMENTS, SPEND_ID } from "./catalogue";
import { runs, start, type Experiment, type Observation, type Run } from "./lab";

export function Experiments() {
  const all = runs.useValue();
  const running = EXPERIMENTS.find(({ name }) => all[name]?.isRunning);
  const [shown, setShown] = useState(running ?? EXPERIMENTS[0]!);
  return (
    <Panel
      title="Experiments"
      about="Each clears the faults, makes a member of its own, breaks one service, and heals it again."
    >
      <Grid gap="xl">
        <Grid.Col span={{ base: 12, md: 4 }}>
          {EXPERIMENTS.map((experiment) => (
            <NavLink
              key={experiment.name}
              component="button"
              label={experiment.name}
              active={experiment === shown}
              aria-pressed={experiment === shown}
              rightSection={<Verdict run={all[experiment.name]} />}
              onClick={() => setShown(experiment)}
            />
          ))}
        </Grid.Col>
        <Grid.Col span={{ base: 12, md: 8 }}>
          <Details experiment={shown} run={all[shown.name]} isBlocked={running !== undefined} />
        </Grid.Col>
      </Grid>
    </Panel>
  );
}

function Verdict({ run }: { run?: Run }) {
  if (!run) return null;
  if (run.isRunning) return <Badge>Running</Badge>;
  if (run.error) return <Badge color="red">Stopped</Badge>;
  const isAsExpected = run.observations.every((one) => one.isAsExpected);
  return isAsExpected ? (
    <Badge color="teal">As expected</Badge>
  ) : (
    <Badge color="red">Unexpected</Badge>
  );
}

function Details(props: { experiment: Experiment; run?: Run; isBlocked: boolean }) {
  const { experiment, run, isBlocked } = props;
  return (
    <Stack>
      <Group justify="space-between">
        <Stack gap={2} flex="1 1 14rem">
          <Title order={3}>{experiment.name}</Title>
          <Text size="sm" c="dimmed">
            {experiment.about}
          </Text>
        </Stack>
        <Button
          leftSection={<IconPlayerPlay size={16} />}
          loading={run?.isRunning}
          disabled={isBlocked && !run?.isRunning}
          onClick={() => void start(experiment)}
        >
          Run
        </Button>
      </Group>
      <Table aria-label="Expected and observed" layout="fixed" aria-live="polite">
        <Table.Thead>
          <Table.Tr>
            <Table.Th>What to expect</Table.Th>
            <Table.Th>What happened</Table.Th>
          </Table.Tr>
        </Table.Thead>
        <Table.Tbody>
          {experiment.expectations.map((expectation, at) => (
            <Table.Tr key={expectation}>
              <Table.Td>{expectation}</Table.Td>
              <Table.Td>
                <Observed
                  observation={run?.observations[at]}
                  isNext={run?.isRunning && run.observations.length === at}
                />
              </Table.Td>
            </Table.Tr>
          ))}
        </Table.Tbody>
      </Table>
      {run?.error && (
        <Alert color="red" title="The experiment could not go on">
          {run.error}
        </Alert>
      )}
      {run && run.observations.length > 0 && (
        <>
          <Divider />
          {experiment.service === "redemption" && (
            <SpendSteps customerId={run.customerId} redemptionId={SPEND_ID} />
          )}
          <Group>
            <WorkflowLink id={memberWorkflow(run.customerId)} />
            <MemberLink id={run.customerId} name="See the member" />
          </Group>
        </>
      )}
    </Stack>
  );
}

function Observed({ observation, isNext }: { observation?: Observation; isNext?: boolean }) {
  if (isNext) return <Loader size="xs" role="img" aria-label="Watching" />;
  if (!observation) {
    return (
      <Text size="sm" c="dimmed">
        Not yet seen
      </Text>
    );
  }
  const { saw, isAsExpected } = observation;
  return (
    <Group gap="xs" wrap="nowrap">
      <ThemeIcon
        size={20}
        radius="xl"
        color={isAsExpected ? "teal" : "red"}
        role="img"
        aria-label={isAsExpected ? "As expected" : "Not as expected"}
      >
        {isAsExpected ? <IconCheck size={14} /> : <IconX size={14} />}
      </ThemeIcon>
      {saw}
    </Group>
  );
}
