import { Anchor, Checkbox, Group, Stack, TextInput } from "@mantine/core";
import { useDebouncedState, useInputState } from "@mantine/hooks";
import { IconRoute, IconX } from "@tabler/icons-react";
import { Link } from "react-router";

import { CustomerService } from "#gen/customer/v1/customer_pb";
import type { Graph } from "#gen/scenario/v1/graph_pb";
import { RunState, type Run } from "#gen/scenario/v1/run_pb";
import { ScenarioService } from "#gen/scenario/v1/scenario_pb";

import { BULK, scenarios } from "../api/client";
import { useRead, type Read } from "../api/read";
import { scenarioUrl } from "../scenarios/names";
import { Action } from "../ui/Action";
import { dateTime, joined, plural } from "../ui/format";
import { NamedMemberLink, WorkflowLink } from "../ui/links";
import { Empty, Loaded } from "../ui/Loaded";
import { Lines, PagedRows, usePages, type Column } from "../ui/Rows";
import { graphOf } from "./graph";
import { Path, PathHeading, RunBadge } from "./Path";

const { getRun, getScenario, cancelRun, cancelRuns } = ScenarioService.method;

const COLUMNS: Column<Run>[] = [
  { header: "Customer", cell: (run) => <RunLink run={run} /> },
  { header: "State", kind: "number", cell: (run) => <RunBadge run={run} /> },
];

function RunLink({ run: { id, scenarioId, customerId, startedAt, version } }: { run: Run }) {
  const { data } = useRead(CustomerService.method.getCustomer, { customerId }, { everyMs: false });
  return (
    <Lines under={joined(dateTime(startedAt), `version ${version}`)}>
      <Anchor
        component={Link}
        to={scenarioUrl(scenarioId, id)}
        preventScrollReset
        size="sm"
        fw={500}
      >
        {data?.customer?.name || customerId}
      </Anchor>
    </Lines>
  );
}

export function Runs({ scenarioId, live }: { scenarioId: string; live: bigint }) {
  const [onlyLive, setOnlyLive] = useInputState(false);
  const [customerId, setCustomerId] = useDebouncedState("", 150);
  const pages = usePages(`${onlyLive} ${customerId}`);
  const request = { scenarioId, customerId, onlyLive, ...pages.request };
  const read = useRead(ScenarioService.method.listRuns, request, { everyMs: 1_500 });
  const empty =
    onlyLive || customerId ? (
      <Empty icon={IconRoute} title="No run matches" />
    ) : (
      <Empty icon={IconRoute} title="No runs yet" about="Once active, its trigger starts them." />
    );
  return (
    <Stack gap="sm">
      <TextInput
        type="search"
        aria-label="Only the runs of this customer id"
        placeholder="A customer's whole id"
        onChange={(event) => setCustomerId(event.target.value.trim())}
      />
      <Group justify="space-between">
        <Checkbox label="Only live runs" checked={onlyLive} onChange={setOnlyLive} />
        <CancelAll scenarioId={scenarioId} live={live} />
      </Group>
      <PagedRows
        label="Runs"
        read={read}
        pages={pages}
        rowsOf={(page) => page.runs}
        keyOf={({ id }) => id}
        columns={COLUMNS}
        empty={empty}
      />
    </Stack>
  );
}

function CancelAll({ scenarioId, live }: { scenarioId: string; live: bigint }) {
  return (
    <Action
      method={cancelRuns}
      label="Cancel all runs"
      button={{ size: "xs", disabled: live === 0n }}
      title="Cancel every live run?"
      about="Each ends where it is, whatever the list is filtered by. Pause the scenario first, to keep new ones from starting."
      confirm="Cancel the runs"
      isDangerous
      run={async () => {
        let total = 0;
        for (;;) {
          const { cancelled, hasMore } = await scenarios.cancelRuns({ scenarioId }, BULK);
          total += cancelled;
          // An active scenario may start runs as fast as they are cancelled.
          if (!hasMore || total >= live) return `Cancelled ${plural(total, "run")}`;
        }
      }}
    />
  );
}

/** A run, and the graph that it follows. */
export interface Trace {
  run: Run;
  graph: Graph;
}

export function useTrace(runId: string | null): Read<Trace> {
  const read = useRead(
    getRun,
    { runId: runId ?? "" },
    {
      enabled: runId !== null,
      everyMs: (data) => data?.run?.state === RunState.RUNNING && 1_000,
    },
  );
  const run = read.data?.run;
  const version = useRead(
    getScenario,
    { scenarioId: run?.scenarioId, version: run?.version },
    { enabled: run !== undefined, everyMs: "once" },
  );
  return {
    data: run && version.data && { run, graph: graphOf(version.data.scenario) },
    problem: read.problem ?? version.problem,
  };
}

export function RunDetails({ trace, onBack }: { trace: Read<Trace>; onBack: () => void }) {
  return (
    <Stack>
      <PathHeading run={trace.data?.run} back="All runs" onBack={onBack} />
      <Loaded read={trace}>
        {({ run, graph }) => (
          <>
            <Lines under={joined(`Event ${run.eventId}`, run.entryKey && `key ${run.entryKey}`)}>
              <NamedMemberLink id={run.customerId} />
            </Lines>
            <Path run={run} graph={graph} />
            <Group gap="xs">
              <WorkflowLink id={run.workflowId} />
              <Action
                method={cancelRun}
                label="Cancel run"
                icon={IconX}
                button={{ disabled: run.state !== RunState.RUNNING }}
                title="Cancel this run?"
                about="It ends where it is. What it has sent stays sent."
                confirm="Cancel the run"
                isDangerous
                run={async () => {
                  const reply = await scenarios.cancelRun({ runId: run.id });
                  const isCancelled = reply.run?.state === RunState.CANCELLED;
                  return isCancelled ? "Run cancelled" : "It had ended already";
                }}
              />
            </Group>
          </>
        )}
      </Loaded>
    </Stack>
  );
}
