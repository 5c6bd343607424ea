import { Anchor, Group, Radio, Stack, TextInput } from "@mantine/core";
import { IconPlus, IconRoute } from "@tabler/icons-react";
import { Link, useNavigate } from "react-router";

import type { Scenario } from "#gen/scenario/v1/graph_pb";
import { ScenarioService } from "#gen/scenario/v1/scenario_pb";

import { scenarios } from "../api/client";
import { once } from "../api/intent";
import { useRead } from "../api/read";
import { Action } from "../ui/Action";
import { count, dateTime, joined, plural } from "../ui/format";
import { Empty } from "../ui/Loaded";
import { Panel } from "../ui/Page";
import { Lines, PagedRows, usePages, type Column } from "../ui/Rows";
import { ScenarioBadges, scenarioUrl } from "./names";

const { listScenarios, listReadyMade, saveScenario, getCounts } = ScenarioService.method;

const COLUMNS: Column<Scenario>[] = [
  {
    header: "Name",
    cell: ({ id, name, version }) => (
      <Lines under={joined(id, version > 0 && `version ${version}`)}>
        <Anchor component={Link} to={scenarioUrl(id)} size="sm" fw={500}>
          {name}
        </Anchor>
      </Lines>
    ),
  },
  {
    header: "State",
    cell: (scenario) => (
      <Group gap={6}>
        <ScenarioBadges scenario={scenario} />
      </Group>
    ),
  },
  { header: "Runs", kind: "number", isExtra: true, cell: ({ id }) => <RunCount scenarioId={id} /> },
  {
    header: "Changed",
    kind: "number",
    isExtra: true,
    cell: ({ updatedAt }) => dateTime(updatedAt),
  },
];

function RunCount(request: { scenarioId: string }) {
  const { data } = useRead(getCounts, request);
  return data && `${count(data.live)} live of ${count(data.started)}`;
}

export function List() {
  const pages = usePages();
  return (
    <Panel
      title="All scenarios"
      about="An event starts a run, which takes one customer through the flow."
      actions={<Create />}
    >
      <PagedRows
        label="Scenarios"
        read={useRead(listScenarios, pages.request)}
        pages={pages}
        rowsOf={(page) => page.scenarios}
        keyOf={({ id }) => id}
        columns={COLUMNS}
        empty={
          <Empty
            icon={IconRoute}
            title="No scenarios yet"
            about="Draw your own, or start from a ready-made one."
          />
        }
      />
    </Panel>
  );
}

/** Readable in an address, and apart from that of any scenario with the same name. */
function idOf(name: string, unique: string) {
  const words =
    name
      .toLowerCase()
      .slice(0, 48)
      .match(/[a-z0-9]+/g) ?? [];
  return [...words, unique.slice(0, 6)].join("-");
}

function outline({ graph }: Scenario) {
  const trigger = graph?.nodes.find(({ type }) => type === "trigger");
  return `Ready-made: ${plural(graph?.nodes.length ?? 0, "node")}, from ${trigger?.data?.event}`;
}

function Create() {
  const navigate = useNavigate();
  const readyMade = useRead(listReadyMade, {}, { everyMs: false }).data?.scenarios ?? [];
  const find = (id: string) => readyMade.find((one) => one.id === id);
  return (
    <Action
      method={saveScenario}
      label="New scenario"
      icon={IconPlus}
      button={{ variant: "filled" }}
      title="New scenario"
      confirm="Create"
      initial={{ name: "", from: "blank" }}
      run={async ({ name, from }) => {
        const { scenario } = await once(["scenario", name, from], (unique) =>
          scenarios.saveScenario({
            scenario: { id: idOf(name, unique), name, graph: find(from)?.graph },
          }),
        );
        if (scenario) await navigate(scenarioUrl(scenario.id));
      }}
    >
      {(form) => (
        <>
          <TextInput label="Name" required data-autofocus {...form.getInputProps("name")} />
          <Radio.Group
            label="Start from"
            value={form.values.from}
            onChange={(from) => {
              const { name } = form.values;
              const isOwn = name !== "" && name !== find(form.values.from)?.name;
              form.setValues({ from, name: isOwn ? name : (find(from)?.name ?? "") });
            }}
          >
            <Stack gap="sm" mt="xs">
              <Radio value="blank" label="An empty canvas" />
              {readyMade.map((one) => (
                <Radio key={one.id} value={one.id} label={one.name} description={outline(one)} />
              ))}
            </Stack>
          </Radio.Group>
        </>
      )}
    </Action>
  );
}
