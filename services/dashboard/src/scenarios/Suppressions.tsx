import { Checkbox, NativeSelect } from "@mantine/core";
import { IconBellOff, IconPlus } from "@tabler/icons-react";

import { Channel, type Suppression } from "#gen/scenario/v1/message_pb";
import { ScenarioService } from "#gen/scenario/v1/scenario_pb";

import { scenarios } from "../api/client";
import { useRead } from "../api/read";
import { Action, inRow } from "../ui/Action";
import { date } from "../ui/format";
import { NamedMemberLink } from "../ui/links";
import { Empty } from "../ui/Loaded";
import { Panel } from "../ui/Page";
import { Lines, PagedRows, usePages, type Column } from "../ui/Rows";
import { CustomerInput } from "./CustomerInput";
import { CHANNELS } from "./names";

const { listSuppressions, suppress, unsuppress } = ScenarioService.method;

const COLUMNS: Column<Suppression>[] = [
  { header: "Customer", cell: ({ customerId }) => <NamedMemberLink id={customerId} /> },
  {
    header: "Channel",
    cell: ({ channel, onlyMarketing }) => (
      <Lines under={onlyMarketing ? "Marketing only" : "Every message"}>{CHANNELS[channel]}</Lines>
    ),
  },
  { header: "Since", isExtra: true, cell: ({ createdAt }) => date(createdAt) },
  {
    header: "Actions",
    kind: "buttons",
    cell: ({ customerId, channel }) => (
      <Action
        method={unsuppress}
        label="Lift"
        button={inRow(`Lift ${CHANNELS[channel]} for ${customerId}`)}
        title="Lift this suppression?"
        about="Scenarios can then write to them on this channel again, even if they unsubscribed."
        confirm="Lift"
        run={async () => {
          await scenarios.unsuppress({ customerId, channel });
          return "Suppression lifted";
        }}
      />
    ),
  },
];

export function Suppressions() {
  const pages = usePages();
  return (
    <Panel
      title="Suppression list"
      about="Whom scenarios must not write to. Unsubscribing puts a customer here."
      actions={<Suppress />}
    >
      <PagedRows
        label="Suppressions"
        read={useRead(listSuppressions, pages.request)}
        pages={pages}
        rowsOf={(page) => page.suppressions}
        keyOf={({ customerId, channel }) => `${channel} ${customerId}`}
        columns={COLUMNS}
        empty={<Empty icon={IconBellOff} title="Nobody is suppressed" />}
      />
    </Panel>
  );
}

function Suppress() {
  return (
    <Action
      method={suppress}
      label="Suppress"
      icon={IconPlus}
      button={{ size: "xs" }}
      title="Suppress a channel"
      confirm="Suppress"
      initial={{ customerId: "", channel: String(Channel.EMAIL), onlyMarketing: false }}
      run={async (values) => {
        await scenarios.suppress({ suppression: { ...values, channel: Number(values.channel) } });
        return "Suppressed";
      }}
    >
      {(form) => (
        <>
          <CustomerInput data-autofocus {...form.getInputProps("customerId")} />
          <NativeSelect
            label="Channel"
            data={Object.entries(CHANNELS).map(([value, label]) => ({ value, label }))}
            {...form.getInputProps("channel")}
          />
          <Checkbox
            label="Let transactional messages through"
            {...form.getInputProps("onlyMarketing", { type: "checkbox" })}
          />
        </>
      )}
    </Action>
  );
}
