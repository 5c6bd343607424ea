import { Code } from "@mantine/core";

import type { SetAsideRecord } from "#gen/scenario/v1/event_pb";
import { ScenarioService } from "#gen/scenario/v1/scenario_pb";

import { useRoleNeeded } from "../api/caller";
import { scenarios } from "../api/client";
import { useRead } from "../api/read";
import { Action, inRow } from "../ui/Action";
import { dateTime } from "../ui/format";
import { Panel } from "../ui/Page";
import { Lines, Pager, Rows, usePages, type Column } from "../ui/Rows";

const { listSetAside, deleteSetAside } = ScenarioService.method;

const placeOf = ({ topic, partition, offset }: SetAsideRecord) =>
  `${topic}, partition ${partition}, offset ${offset}`;

interface DeleteActionProps {
  records: SetAsideRecord[];
  label: string;
  button?: ReturnType<typeof inRow>;
}

function DeleteAction({ records, ...action }: DeleteActionProps) {
  return (
    <Action
      method={deleteSetAside}
      title={records.length === 1 ? "Delete this record?" : `Delete ${records.length} records?`}
      about="This deletes the copy that Loyalty Mesh has stored. Kafka keeps the original."
      confirm="Delete"
      isDangerous
      run={async () => {
        await scenarios.deleteSetAside({ ids: records.map(({ id }) => id) });
        return "Deleted";
      }}
      {...action}
    />
  );
}

const COLUMNS: Column<SetAsideRecord>[] = [
  {
    header: "Problem",
    cell: (record) => <Lines under={placeOf(record)}>{record.problem}</Lines>,
  },
  { header: "Value", cell: ({ value }) => <Code>{new TextDecoder().decode(value)}</Code> },
  { header: "Read", kind: "number", isExtra: true, cell: (record) => dateTime(record.setAsideAt) },
  {
    header: "Actions",
    kind: "buttons",
    cell: (record) => (
      <DeleteAction records={[record]} label="Delete" button={inRow(`Delete ${placeOf(record)}`)} />
    ),
  },
];

/** Shows only if there are such records. */
export function SetAside() {
  const enabled = !useRoleNeeded()(listSetAside);
  const records = useRead(listSetAside, {}, { enabled, everyMs: 30_000 }).data?.records ?? [];
  // They all come in one reply, so a page's token is its place in that.
  const pages = usePages();
  const from = Number(pages.request.pageToken);
  const to = from + pages.request.pageSize;
  if (records.length === 0) return null;
  return (
    <Panel
      title="Kafka records set aside"
      about="They were no valid event, so no scenario saw them."
      actions={<DeleteAction records={records} label="Delete all" />}
    >
      <Rows
        label="Set aside"
        rows={records.slice(from, to)}
        keyOf={({ id }) => id}
        columns={COLUMNS}
      />
      <Pager pages={pages} next={to < records.length ? String(to) : ""} />
    </Panel>
  );
}
