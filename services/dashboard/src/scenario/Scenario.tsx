import { Button, Group, Paper, Stack, Tabs, Text, Title } from "@mantine/core";
import { IconRouteOff } from "@tabler/icons-react";
import { ReactFlowProvider } from "@xyflow/react";
import { useState } from "react";
import { Link, useParams, useSearchParams } from "react-router";

import type { Scenario as Stored } from "#gen/scenario/v1/graph_pb";
import { ScenarioService } from "#gen/scenario/v1/scenario_pb";

import { useRead, type Read } from "../api/read";
import { Outbound } from "../scenarios/Outbound";
import { Publish } from "../scenarios/Publish";
import { count, plural } from "../ui/format";
import { Empty, Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { Canvas } from "./Canvas";
import { useDraft, useProblems } from "./draft";
import { DryRun, type Rehearsal } from "./DryRun";
import { Frame } from "./Frame";
import { dataOf, nodeOf, triggerOf } from "./graph";
import { Properties } from "./Properties";
import { RunDetails, Runs, useTrace } from "./Runs";
import { Palette } from "./Tools";

const { getScenario, getCounts } = ScenarioService.method;

const isMissing = ({ problem }: Read<unknown>) => problem?.reason === "SCENARIO_NOT_FOUND";

export function Scenario() {
  const { id = "" } = useParams();
  return <Opened key={id} scenarioId={id} />;
}

function Opened({ scenarioId }: { scenarioId: string }) {
  const read = useRead(getScenario, { scenarioId });
  // Once it is open, no failure may take the editor away, and unsaved work with it.
  const [latest, setLatest] = useState<Stored>();
  if (read.data && read.data.scenario !== latest) setLatest(read.data.scenario);
  if (latest) return <Editor latest={latest} read={read} />;
  return (
    <Page title="Scenario">
      {isMissing(read) ? (
        <Empty icon={IconRouteOff} title="No scenario has this id" about={scenarioId}>
          <Button component={Link} to="/scenarios">
            See the scenarios
          </Button>
        </Empty>
      ) : (
        <Loaded read={read}>{() => null}</Loaded>
      )}
    </Page>
  );
}

function Editor({ latest, read }: { latest: Stored; read: Read<unknown> }) {
  const scenarioId = latest.id;
  const draft = useDraft(latest, isMissing(read));
  const problems = useProblems(draft.graph);
  const enabled = draft.stored.version > 0;
  const counts = useRead(getCounts, { scenarioId }, { everyMs: 1_500, enabled }).data;

  const [parameters, setParameters] = useSearchParams();
  const runId = parameters.get("run");
  const trace = useTrace(runId);
  const [rehearsal, setRehearsal] = useState<Rehearsal>();
  const [chosenTab, setChosenTab] = useState("properties");
  const tab = runId ? "runs" : chosenTab;
  const open = (tab: string) => {
    setChosenTab(tab);
    setRehearsal(undefined);
    if (runId) setParameters({}, { preventScrollReset: true });
  };
  const [selectedId, setSelectedId] = useState<string>();
  const selected = nodeOf(draft.graph, selectedId)?.id;
  const select = (id?: string) => {
    setSelectedId(id);
    open("properties");
  };

  const shown = runId ? trace.data : tab === "dry-run" ? rehearsal : undefined;
  const runs = counts && `${plural(counts.started, "run")}, ${count(counts.live)} live`;
  return (
    <Frame draft={draft} runs={runs}>
      {!draft.isDeleted && <Loaded read={{ ...read, data: latest }}>{() => null}</Loaded>}
      <Paper withBorder className="workbench">
        {/* Each graph that is shown has a view of its own. */}
        <ReactFlowProvider key={shown ? `run ${shown.run.id}` : "draft"}>
          <div className="workbench-bar">
            {shown ? (
              <Group justify="space-between" gap="xs">
                <Text size="sm" fw={500} px={6}>
                  {runId
                    ? `One run's path, on version ${shown.run.version}`
                    : "The dry run's path. Nothing was sent."}
                </Text>
                <Button variant="default" size="xs" onClick={() => open("properties")}>
                  Back to the editor
                </Button>
              </Group>
            ) : draft.mayEdit ? (
              <Palette draft={draft} selected={selected} select={select} />
            ) : (
              <Text size="sm" c="dimmed" px={6}>
                Your role can look at this flow, but not change it.
              </Text>
            )}
          </div>
          <div className="workbench-canvas">
            {shown ? (
              <Canvas graph={shown.graph} path={shown.run.steps} />
            ) : (
              <Canvas
                graph={draft.graph}
                draft={draft.mayEdit ? draft : undefined}
                problems={problems.data}
                counts={counts?.nodes}
                selected={selected}
                select={select}
                deselect={(id) => setSelectedId((now) => (now === id ? undefined : now))}
              />
            )}
          </div>
        </ReactFlowProvider>
        {/* React Flow ignores keys under "nokey", so Backspace here removes no node. */}
        <Tabs className="workbench-side nokey" value={tab} onChange={(tab) => tab && open(tab)}>
          <Tabs.List>
            <Tabs.Tab value="properties">Properties</Tabs.Tab>
            <Tabs.Tab value="runs">Runs</Tabs.Tab>
            <Tabs.Tab value="simulator">Simulator</Tabs.Tab>
            <Tabs.Tab value="dry-run">Dry run</Tabs.Tab>
          </Tabs.List>
          <Tabs.Panel value="properties">
            <Properties draft={draft} problems={problems} selected={selected} select={select} />
          </Tabs.Panel>
          <Tabs.Panel value="runs">
            {runId ? (
              <RunDetails trace={trace} onBack={() => open("runs")} />
            ) : (
              <Runs scenarioId={scenarioId} live={counts?.live ?? 0n} />
            )}
          </Tabs.Panel>
          <Tabs.Panel value="simulator">
            <Stack gap="sm">
              <Text size="sm" c="dimmed">
                It is a real event, which every active scenario acts on.
              </Text>
              <Publish suggested={dataOf(triggerOf(draft.graph)).event} />
              <Title order={2} mt="sm">
                Outbound messages
              </Title>
              <Outbound />
            </Stack>
          </Tabs.Panel>
          <Tabs.Panel value="dry-run">
            <DryRun graph={draft.graph} result={rehearsal} onResult={setRehearsal} />
          </Tabs.Panel>
        </Tabs>
      </Paper>
    </Frame>
  );
}
