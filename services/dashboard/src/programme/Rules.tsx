import { Autocomplete, Group, NativeSelect, SimpleGrid, Text } from "@mantine/core";

import { ReturnPolicy, type Programme } from "#gen/loyalty/v1/programme_pb";

import { useProgramme } from "../api/programme";
import { Action } from "../ui/Action";
import { Facts } from "../ui/Facts";
import { dateTime, joined, money, plural, points, SECONDS_IN, span, unitOf } from "../ui/format";
import { DecimalInput, WholeInput } from "../ui/inputs";
import { Loaded } from "../ui/Loaded";
import { Panel } from "../ui/Page";
import { ChangeCurrency } from "./ChangeCurrency";
import { Tiers } from "./Tiers";
import { editing, updateRules } from "./update";

const RETURNS: Record<number, string> = {
  [ReturnPolicy.GO_NEGATIVE]: "The balance goes below zero",
  [ReturnPolicy.STOP_AT_ZERO]: "The balance stops at zero",
};

export function Rules() {
  return (
    <Loaded read={useProgramme()}>
      {(rules) => (
        <>
          <SimpleGrid cols={{ base: 1, md: 2 }}>
            <Earning rules={rules} />
            <Tiers rules={rules} />
            <Expiry rules={rules} />
            <Support rules={rules} />
          </SimpleGrid>
          <Text size="sm" c="dimmed">
            {joined(
              `Version ${rules.version}`,
              rules.version > 1
                ? `in force since ${dateTime(rules.effectiveFrom)}`
                : "the defaults",
              rules.actor,
            )}
          </Text>
        </>
      )}
    </Loaded>
  );
}

function Earning({ rules }: { rules: Programme }) {
  const { version, currency, timeZone, earnRate, pointValue, maxPointsPerPurchase } = rules;
  const edit = (
    <Action
      {...editing("earning")}
      initial={{
        version,
        timeZone,
        earnRate,
        pointValue,
        maxPointsPerPurchase: String(maxPointsPerPurchase),
      }}
      run={({ version, ...change }) =>
        updateRules(version, {
          ...change,
          maxPointsPerPurchase: BigInt(change.maxPointsPerPurchase),
        })
      }
    >
      {(form) => (
        <>
          <DecimalInput
            label="Points for each unit of currency"
            required
            data-autofocus
            {...form.getInputProps("earnRate")}
          />
          <DecimalInput
            label="What a point is worth"
            required
            {...form.getInputProps("pointValue")}
          />
          <WholeInput
            label="Maximum points per purchase"
            description="A purchase that would earn more is refused."
            required
            {...form.getInputProps("maxPointsPerPurchase")}
          />
          <Autocomplete
            label="Time zone"
            required
            data={Intl.supportedValuesOf("timeZone")}
            limit={6}
            {...form.getInputProps("timeZone")}
          />
        </>
      )}
    </Action>
  );
  const facts = {
    [`Points for each ${money("1", currency)}`]: earnRate,
    "A point is worth": money(pointValue, currency),
    "Maximum per purchase": points(maxPointsPerPurchase),
    Currency: currency,
    "Time zone": timeZone,
  };
  return (
    <Panel
      title="Earning"
      actions={
        <Group gap="xs">
          <ChangeCurrency rules={rules} />
          {edit}
        </Group>
      }
    >
      <Facts facts={facts} />
    </Panel>
  );
}

function Expiry({ rules }: { rules: Programme }) {
  const { version, expiryDays, expiryWarningDays } = rules;
  const graceSeconds = Number(rules.gracePeriod?.seconds ?? 0n);
  const unit = unitOf(graceSeconds);
  const edit = (
    <Action
      {...editing("expiry and leaving")}
      initial={{
        version,
        expiryDays: String(expiryDays),
        expiryWarningDays: String(expiryWarningDays),
        gracePeriod: String(graceSeconds / unit),
        unit: String(unit),
      }}
      run={(values) =>
        updateRules(values.version, {
          expiryDays: Number(values.expiryDays),
          expiryWarningDays: Number(values.expiryWarningDays),
          gracePeriod: { seconds: BigInt(values.gracePeriod) * BigInt(values.unit) },
        })
      }
    >
      {(form) => (
        <>
          <WholeInput
            label="Days until points expire"
            description="0 means never."
            digits={4}
            required
            data-autofocus
            {...form.getInputProps("expiryDays")}
          />
          <WholeInput
            label="Days of warning"
            description="0 means no warning."
            digits={4}
            required
            {...form.getInputProps("expiryWarningDays")}
          />
          <Group grow align="start">
            <WholeInput
              label="Grace period"
              digits={9}
              required
              {...form.getInputProps("gracePeriod")}
            />
            <NativeSelect
              label="Unit"
              data={Object.entries(SECONDS_IN).map(([name, size]) => ({
                label: `${name}s`,
                value: String(size),
              }))}
              {...form.getInputProps("unit")}
            />
          </Group>
        </>
      )}
    </Action>
  );
  const facts = {
    "Points expire": expiryDays > 0 ? `After ${plural(expiryDays, "day")}` : "Never",
    "Members are warned":
      expiryWarningDays > 0 ? `${plural(expiryWarningDays, "day")} before` : "No",
    "Grace period after leaving": span(graceSeconds),
  };
  return (
    <Panel title="Expiry and leaving" actions={edit}>
      <Facts facts={facts} />
    </Panel>
  );
}

function Support({ rules }: { rules: Programme }) {
  const { version, returnPolicy, approvalThreshold } = rules;
  const edit = (
    <Action
      {...editing("returns and adjustments")}
      initial={{
        version,
        returnPolicy: String(returnPolicy),
        approvalThreshold: String(approvalThreshold),
      }}
      run={(values) =>
        updateRules(values.version, {
          returnPolicy: Number(values.returnPolicy),
          approvalThreshold: BigInt(values.approvalThreshold),
        })
      }
    >
      {(form) => (
        <>
          <NativeSelect
            label="If a return's points are spent"
            data={Object.entries(RETURNS).map(([value, label]) => ({ value, label }))}
            data-autofocus
            {...form.getInputProps("returnPolicy")}
          />
          <WholeInput
            label="Points above which an adjustment needs approval"
            description="Counts all that one person gives one member in a day."
            required
            {...form.getInputProps("approvalThreshold")}
          />
        </>
      )}
    </Action>
  );
  const facts = {
    "If a return's points are spent": RETURNS[returnPolicy],
    "An adjustment needs approval": `Above ${points(approvalThreshold)} a day`,
  };
  return (
    <Panel title="Returns and adjustments" actions={edit}>
      <Facts facts={facts} />
    </Panel>
  );
}
