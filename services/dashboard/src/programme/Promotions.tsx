import { Badge, Group, TextInput } from "@mantine/core";
import { IconPlus, IconSpeakerphone } from "@tabler/icons-react";

import { LoyaltyService } from "#gen/loyalty/v1/loyalty_pb";
import type { Programme, Promotion } from "#gen/loyalty/v1/programme_pb";

import { useProgramme } from "../api/programme";
import { Action, inRow } from "../ui/Action";
import { day } from "../ui/format";
import { DecimalInput } from "../ui/inputs";
import { Empty, Loaded } from "../ui/Loaded";
import { Panel } from "../ui/Page";
import { Lines, Rows, type Column } from "../ui/Rows";
import { updateRules } from "./update";

const { updateProgramme } = LoyaltyService.method;

/** Swedish dates are written as the contracts' are: 2027-08-31. */
const todayIn = (timeZone: string) => new Date().toLocaleDateString("sv", { timeZone });

export function Promotions() {
  const read = useProgramme();
  return (
    <Panel
      title="Promotions"
      about="Days on which purchases earn more. Where they overlap, the highest counts."
      actions={read.data && <Edit rules={read.data} />}
    >
      <Loaded read={read}>
        {(rules) => (
          <Rows
            label="Promotions"
            rows={rules.promotions}
            keyOf={({ name, firstDay, lastDay }) => `${firstDay} ${lastDay} ${name}`}
            columns={columnsOf(rules)}
            empty={
              <Empty
                icon={IconSpeakerphone}
                title="No promotions"
                about="Try double points for a weekend."
              />
            }
          />
        )}
      </Loaded>
    </Panel>
  );
}

function columnsOf(rules: Programme): Column<Promotion>[] {
  const today = todayIn(rules.timeZone);
  return [
    {
      header: "Promotion",
      cell: ({ name, firstDay, lastDay }) => (
        <Lines under={`${day(firstDay)} to ${day(lastDay)}`}>{name}</Lines>
      ),
    },
    {
      header: "State",
      isExtra: true,
      cell: ({ firstDay, lastDay }) => {
        if (today > lastDay) return <Badge color="gray">Over</Badge>;
        return today < firstDay ? <Badge>To come</Badge> : <Badge color="teal">Running</Badge>;
      },
    },
    { header: "Earns", kind: "number", cell: ({ multiplier }) => `× ${multiplier}` },
    {
      header: "Actions",
      kind: "buttons",
      cell: (promotion) => (
        <Group gap={6} justify="end" wrap="nowrap">
          <Edit rules={rules} promotion={promotion} />
          <Action
            method={updateProgramme}
            label="Remove"
            button={inRow(`Remove ${promotion.name}`)}
            title={`Remove ${promotion.name}?`}
            about="What it has earned already stays."
            confirm="Remove"
            isDangerous
            initial={without(rules, promotion)}
            run={({ version, others }) => updateRules(version, { promotions: others })}
          />
        </Group>
      ),
    },
  ];
}

const without = ({ version, promotions }: Programme, promotion?: Promotion) => ({
  version,
  others: promotions.filter((other) => other !== promotion),
});

function Edit({ rules, promotion }: { rules: Programme; promotion?: Promotion }) {
  const today = todayIn(rules.timeZone);
  const { name = "", firstDay = today, lastDay = today, multiplier = "2" } = promotion ?? {};
  return (
    <Action
      method={updateProgramme}
      label={promotion ? "Edit" : "New promotion"}
      icon={promotion ? undefined : IconPlus}
      button={promotion ? inRow(`Edit ${name}`) : { variant: "filled" }}
      title={promotion ? "Edit a promotion" : "New promotion"}
      confirm="Save"
      initial={{ ...without(rules, promotion), name, firstDay, lastDay, multiplier }}
      run={({ version, others, ...edited }) =>
        updateRules(version, {
          promotions: [...others, edited].toSorted((a, b) => b.firstDay.localeCompare(a.firstDay)),
        })
      }
    >
      {(form) => (
        <>
          <TextInput label="Name" required data-autofocus {...form.getInputProps("name")} />
          <Group grow align="start">
            <TextInput label="First day" type="date" required {...form.getInputProps("firstDay")} />
            <TextInput label="Last day" type="date" required {...form.getInputProps("lastDay")} />
          </Group>
          <DecimalInput label="Multiplier" required {...form.getInputProps("multiplier")} />
        </>
      )}
    </Action>
  );
}
