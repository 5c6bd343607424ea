import { BarChart, DonutChart } from "@mantine/charts";
import { ColorSwatch, Grid, Group, SegmentedControl, SimpleGrid, Stack, Text } from "@mantine/core";
import { IconChartBar, IconUsers } from "@tabler/icons-react";
import { useState } from "react";

import { LoyaltyService } from "#gen/loyalty/v1/loyalty_pb";
import type { GetReportResponse, Movements, TierCount } from "#gen/loyalty/v1/report_pb";

import { useRead } from "../api/read";
import { tierColour } from "../ui/badges";
import { Figure } from "../ui/Figure";
import { count, day, money } from "../ui/format";
import { Empty, Loaded } from "../ui/Loaded";
import { Page, Panel } from "../ui/Page";
import { Activity } from "./Activity";

const PERIODS = [7, 30, 90];
const DAY_MS = 86_400_000;
const compact = new Intl.NumberFormat(undefined, { notation: "compact" });

const total = <T,>(items: T[], part: (item: T) => bigint) =>
  items.reduce((sum, item) => sum + part(item), 0n);

export function Overview() {
  const [period, setPeriod] = useState(30);
  // A day more than the longest period, since the programme's today may not be the browser's.
  const [firstDay] = useState(() =>
    new Date(Date.now() - (Math.max(...PERIODS) + 1) * DAY_MS).toISOString().slice(0, 10),
  );
  const report = useRead(LoyaltyService.method.getReport, { firstDay }, { everyMs: 2_000 });
  const periods = (
    <SegmentedControl
      aria-label="Period"
      size="xs"
      value={period}
      onChange={setPeriod}
      data={PERIODS.map((value) => ({ value, label: `${value} days` }))}
    />
  );
  return (
    <Page title="Overview" about="How the programme stands now." actions={periods}>
      <Loaded read={report}>
        {(report) => <Report report={report} days={report.days.slice(-period)} />}
      </Loaded>
      <Activity />
    </Page>
  );
}

function Report({ report, days }: { report: GetReportResponse; days: Movements[] }) {
  const members = total(report.tiers, (tier) => tier.members);
  return (
    <>
      <SimpleGrid cols={{ base: 2, md: 4 }}>
        <Figure label="Members" value={count(members)}>
          Active or in their grace period
        </Figure>
        <Figure label="Points outstanding" value={count(report.outstandingPoints)}>
          Worth {money(report.outstandingValue, report.currency)}
        </Figure>
        <Figure label="Points earned" value={count(total(days, (day) => day.earned))}>
          In the last {days.length} days
        </Figure>
        <Figure label="Points spent" value={count(total(days, (day) => day.spent))}>
          In the last {days.length} days
        </Figure>
      </SimpleGrid>
      <Grid>
        <Grid.Col span={{ base: 12, md: 8 }}>
          <Panel title="Earned and spent" about={`Points by day, in ${report.timeZone}`}>
            <Days days={days} />
          </Panel>
        </Grid.Col>
        <Grid.Col span={{ base: 12, md: 4 }}>
          <Panel title="Members by tier">
            {members > 0n ? (
              <Tiers tiers={report.tiers} members={members} />
            ) : (
              <Empty icon={IconUsers} title="No members yet" about="Add one under Members." />
            )}
          </Panel>
        </Grid.Col>
      </Grid>
    </>
  );
}

function Days({ days }: { days: Movements[] }) {
  if (!days.some(({ earned, spent }) => earned > 0n || spent > 0n)) {
    return <Empty icon={IconChartBar} title="Nothing was earned or spent in these days" />;
  }
  return (
    <BarChart
      h={260}
      data={days.map((moved) => ({
        day: day(moved.day, { day: "numeric", month: "short" }),
        Earned: Number(moved.earned),
        Spent: Number(moved.spent),
      }))}
      dataKey="day"
      series={[
        { name: "Earned", color: "indigo.5" },
        { name: "Spent", color: "teal.5" },
      ]}
      withLegend
      valueFormatter={count}
      barProps={{ radius: [3, 3, 0, 0] }}
      barChartProps={{ barGap: 1, title: "Points earned and spent by day" }}
      xAxisProps={{ minTickGap: 32 }}
      yAxisProps={{ width: 44, tickFormatter: (value: number) => compact.format(value) }}
    />
  );
}

function Tiers({ tiers, members }: { tiers: TierCount[]; members: bigint }) {
  const slices = tiers.map(({ tier, members }, rank) => ({
    name: tier,
    value: Number(members),
    color: `var(--mantine-color-${tierColour(rank)}-5)`,
  }));
  return (
    <Stack justify="space-around" flex={1}>
      {/* The list says all that the chart does. */}
      <div inert>
        <DonutChart data={slices} mx="auto" size={160} thickness={22} withTooltip={false} />
      </div>
      <Stack component="ul" gap={6} m={0} p={0}>
        {slices.map(({ name, value, color }) => (
          <Group component="li" key={name} gap="xs" wrap="nowrap">
            <ColorSwatch color={color} size={10} withShadow={false} />
            <Text size="sm" flex={1}>
              {name}
            </Text>
            <Text size="sm" fw={600} className="figures">
              {count(value)}
            </Text>
            <Text size="xs" c="dimmed" w={36} ta="right" className="figures">
              {Math.round((100 * value) / Number(members))}%
            </Text>
          </Group>
        ))}
      </Stack>
    </Stack>
  );
}
