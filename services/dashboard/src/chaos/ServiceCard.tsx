import { AreaChart } from "@mantine/charts";
import { Badge, Group, NativeSelect, Text } from "@mantine/core";

import { ChaosService } from "#gen/chaos/v1/chaos_pb";

import { useAction } from "../api/action";
import { chaos } from "../api/client";
import { Action, inRow } from "../ui/Action";
import { plural, words } from "../ui/format";
import { Refused } from "../ui/Loaded";
import { Panel } from "../ui/Page";
import { STATES, sum, type Service } from "./service";

const PERCENTS = [100, 75, 50, 25, 10];

export function ServiceCard({ service, state, percent, healthy, traffic }: Service) {
  const { run, problem } = useAction();
  const set = (state: string, percent: number) =>
    run(async () => {
      await chaos.setState({ service, state, percent: state === "on" ? undefined : percent });
    });
  const actions = (
    <>
      <Badge color={healthy ? "teal" : "red"}>{healthy ? "Up" : "Down"}</Badge>
      <Action
        method={ChaosService.method.kill}
        label="Kill"
        button={inRow(`Kill ${service}`)}
        title={`Kill ${service}?`}
        about="Its process ends as with kill -9, and is then started again."
        confirm="Kill"
        isDangerous
        run={async () => {
          await chaos.kill({ service });
          return `Killed ${service}`;
        }}
      />
    </>
  );
  return (
    <Panel title={words(service)} actions={actions}>
      <div>
        <AreaChart
          inert
          h={44}
          data={
            traffic?.calls.map((calls, at) => ({ at, calls, errors: traffic.errors[at] })) ?? []
          }
          dataKey="at"
          series={[
            { name: "calls", color: "indigo.5" },
            { name: "errors", color: "red.6" },
          ].slice(0, sum(traffic?.errors) > 0 ? 2 : 1)}
          withXAxis={false}
          withYAxis={false}
          withDots={false}
          withTooltip={false}
          gridAxis="none"
          strokeWidth={1.5}
        />
        <Text size="xs" c="dimmed" mt={4}>
          {plural(sum(traffic?.calls), "call")} and {plural(sum(traffic?.errors), "error")} in the
          last minute
        </Text>
      </div>
      <Group gap="xs" wrap="nowrap" align="start">
        <NativeSelect
          label="Fault"
          size="xs"
          flex={1}
          description={STATES[state]?.about}
          data={Object.entries(STATES).map(([value, { label }]) => ({ value, label }))}
          styles={{ description: { fontSize: 12 } }}
          value={state}
          onChange={(event) => set(event.target.value, percent)}
        />
        <NativeSelect
          label="Of calls"
          size="xs"
          w={80}
          disabled={state === "on"}
          data={[...new Set([...PERCENTS, percent])].map((one) => ({
            value: String(one),
            label: `${one}%`,
          }))}
          value={String(percent)}
          onChange={(event) => set(state, Number(event.target.value))}
        />
      </Group>
      <Refused problem={problem} />
    </Panel>
  );
}
