import { Group, NativeSelect, TextInput } from "@mantine/core";
import { IconGift, IconPlus } from "@tabler/icons-react";

import { LoyaltyService } from "#gen/loyalty/v1/loyalty_pb";
import type { Reward } from "#gen/loyalty/v1/reward_pb";

import { loyalty } from "../api/client";
import { once } from "../api/intent";
import { useProgramme } from "../api/programme";
import { useRead } from "../api/read";
import { Action, inRow } from "../ui/Action";
import { TierBadge } from "../ui/badges";
import { count } from "../ui/format";
import { DecimalInput, WholeInput } from "../ui/inputs";
import { Empty } from "../ui/Loaded";
import { Panel } from "../ui/Page";
import { Lines, PagedRows, usePages, type Column } from "../ui/Rows";

const { listRewards, putReward, deleteReward } = LoyaltyService.method;

const COLUMNS: Column<Reward>[] = [
  { header: "Reward", cell: ({ name, id }) => <Lines under={id}>{name}</Lines> },
  {
    header: "From tier",
    isExtra: true,
    cell: ({ minimumTier }) => (minimumTier ? <TierBadge tier={minimumTier} /> : "Any"),
  },
  {
    header: "Left",
    kind: "number",
    isExtra: true,
    cell: ({ remaining = 0n, stock }) =>
      stock === undefined ? "No limit" : `${count(remaining)} of ${count(stock)}`,
  },
  { header: "Points", kind: "number", cell: ({ points }) => count(points) },
  {
    header: "Actions",
    kind: "buttons",
    cell: (reward) => (
      <Group gap={6} justify="end" wrap="nowrap">
        <Edit reward={reward} />
        <Action
          method={deleteReward}
          label="Remove"
          button={inRow(`Remove ${reward.name}`)}
          title={`Remove ${reward.name}?`}
          about="Its vouchers stay usable."
          confirm="Remove"
          isDangerous
          run={async () => {
            await loyalty.deleteReward({ rewardId: reward.id });
            return "Reward removed";
          }}
        />
      </Group>
    ),
  },
];

export function Rewards() {
  const pages = usePages();
  return (
    <Panel title="Rewards" about="What members can have for their points." actions={<Edit />}>
      <PagedRows
        label="Rewards"
        read={useRead(listRewards, pages.request)}
        pages={pages}
        rowsOf={(page) => page.rewards}
        keyOf={(reward) => reward.id}
        columns={COLUMNS}
        empty={
          <Empty
            icon={IconGift}
            title="No rewards yet"
            about="Members can still turn points into a cash voucher."
          />
        }
      />
    </Panel>
  );
}

function Edit({ reward }: { reward?: Reward }) {
  const programme = useProgramme({ everyMs: false }).data;
  const tiers = programme?.tiers.map(({ name }) => name) ?? [];
  const {
    id = "",
    name = "",
    points = "",
    stock = "",
    minimumTier = "",
    value = "",
    currency = programme?.currency ?? "",
  } = reward ?? {};
  return (
    <Action
      method={putReward}
      label={reward ? "Edit" : "New reward"}
      icon={reward ? undefined : IconPlus}
      button={reward ? inRow(`Edit ${name}`) : { variant: "filled" }}
      title={reward ? "Edit a reward" : "New reward"}
      confirm="Save"
      initial={{
        id,
        name,
        points: String(points),
        stock: String(stock),
        minimumTier,
        value,
        currency,
      }}
      run={async (values) => {
        const [points, stock] = [
          BigInt(values.points),
          values.stock ? BigInt(values.stock) : undefined,
        ];
        await once(["reward", values], (id) =>
          loyalty.putReward({ reward: { ...values, id: values.id || id, points, stock } }),
        );
        return "Reward saved";
      }}
    >
      {(form) => (
        <>
          <TextInput label="Name" required data-autofocus {...form.getInputProps("name")} />
          <Group grow align="start">
            <WholeInput label="Price in points" required {...form.getInputProps("points")} />
            <DecimalInput
              label="Voucher's value"
              description="If empty, what the points are worth."
              rightSection={form.values.currency}
              rightSectionWidth={56}
              {...form.getInputProps("value")}
            />
          </Group>
          <Group grow align="start">
            <WholeInput
              label="Stock"
              description="With those taken. If empty, no limit."
              {...form.getInputProps("stock")}
            />
            <NativeSelect
              label="Lowest tier"
              data={[{ value: "", label: "Any" }, ...tiers]}
              {...form.getInputProps("minimumTier")}
            />
          </Group>
          {!reward && (
            <TextInput
              label="Id"
              description="What tills ask for it by. It replaces a reward with the same id. Leave it empty to have one made."
              {...form.getInputProps("id")}
            />
          )}
        </>
      )}
    </Action>
  );
}
