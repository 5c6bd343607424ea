import { ActionIcon, Button, Group, TextInput } from "@mantine/core";
import { IconPlus, IconTrash } from "@tabler/icons-react";

import type { Programme, Tier } from "#gen/loyalty/v1/programme_pb";

import { Action } from "../ui/Action";
import { TierBadge } from "../ui/badges";
import { count } from "../ui/format";
import { DecimalInput, WholeInput } from "../ui/inputs";
import { Panel } from "../ui/Page";
import { Rows, type Column } from "../ui/Rows";
import { editing, updateRules } from "./update";

const COLUMNS: Column<Tier>[] = [
  { header: "Tier", cell: ({ name }) => <TierBadge tier={name} /> },
  { header: "From lifetime points", kind: "number", cell: ({ threshold }) => count(threshold) },
  { header: "Earns", kind: "number", cell: ({ multiplier }) => `× ${multiplier}` },
];

export function Tiers({ rules: { version, tiers } }: { rules: Programme }) {
  const edit = (
    <Action
      {...editing("tiers")}
      about="Lowest first. The first starts from 0."
      initial={{
        version,
        tiers: tiers.map(({ name, threshold, multiplier }) => ({
          name,
          threshold: String(threshold),
          multiplier,
        })),
      }}
      run={({ version, tiers }) =>
        updateRules(version, {
          tiers: tiers.map((tier) => ({ ...tier, threshold: BigInt(tier.threshold) })),
        })
      }
    >
      {(form) => (
        <>
          {form.values.tiers.map((_, at) => (
            <Group
              key={at}
              role="group"
              aria-label={`Tier ${at + 1}`}
              gap="xs"
              wrap="nowrap"
              align="start"
            >
              <TextInput
                label="Name"
                required
                flex={3}
                {...form.getInputProps(`tiers.${at}.name`)}
              />
              <WholeInput
                label="From"
                required
                flex={2}
                {...form.getInputProps(`tiers.${at}.threshold`)}
              />
              <DecimalInput
                label="Earns ×"
                flex={2}
                {...form.getInputProps(`tiers.${at}.multiplier`)}
              />
              <ActionIcon
                variant="default"
                size={36}
                mt={25}
                aria-label="Remove"
                disabled={at === 0}
                onClick={() => form.removeListItem("tiers", at)}
              >
                <IconTrash size={16} />
              </ActionIcon>
            </Group>
          ))}
          <Button
            variant="light"
            leftSection={<IconPlus size={16} />}
            onClick={() =>
              form.insertListItem("tiers", { name: "", threshold: "", multiplier: "1" })
            }
          >
            Add a tier
          </Button>
        </>
      )}
    </Action>
  );
  return (
    <Panel title="Tiers" actions={edit}>
      <Rows label="Tiers" rows={tiers} keyOf={({ name }) => name} columns={COLUMNS} />
    </Panel>
  );
}
