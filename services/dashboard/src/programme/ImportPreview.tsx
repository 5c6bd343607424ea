import { Alert, Badge, Button, Group, Progress, SimpleGrid, Text } from "@mantine/core";
import { IconCheck, IconFileOff } from "@tabler/icons-react";
import { useState } from "react";

import type { FileColumn } from "#gen/customer/v1/transfer_pb";
import { ImportState } from "#gen/loyalty/v1/opening_pb";

import { useAction } from "../api/action";
import { Figure } from "../ui/Figure";
import { count, joined, plural, points } from "../ui/format";
import { Empty, Refused } from "../ui/Loaded";
import { Panel } from "../ui/Page";
import { Lines, Pager, Rows, usePages, type Column } from "../ui/Rows";
import { importRows, type Outcome } from "./importing";

const COLUMNS: Column<Outcome>[] = [
  { header: "Line", cell: ({ row }) => <span className="figures">{count(row.line)}</span> },
  {
    header: "Member",
    cell: ({ row: { member } }) => (
      <Lines under={joined(member?.email, member?.phone)}>
        {member?.name || member?.customerId}
      </Lines>
    ),
  },
  {
    header: "Result",
    cell: ({ state, error }) => {
      if (state === ImportState.QUEUED) return <Badge color="teal">Accepted</Badge>;
      if (state === ImportState.PRESENT) return <Badge color="gray">Here already</Badge>;
      return (
        <Text size="sm" c="var(--mantine-color-error)">
          {error}
        </Text>
      );
    },
  },
  {
    header: "Points",
    kind: "number",
    isExtra: true,
    cell: ({ row }) => row.member?.opening && count(row.member.opening.points),
  },
];

interface Props {
  columns: FileColumn[];
  outcomes: Outcome[];
  addToExisting: boolean;
}

/** What an import would do, the button that does it, and then what it did. */
export function ImportPreview({ columns, outcomes: expected, addToExisting }: Props) {
  const { run, isBusy, problem } = useAction();
  const [rowsDone, setRowsDone] = useState(0);
  const [actual, setActual] = useState<Outcome[]>();
  const pages = usePages();

  const outcomes = actual ?? expected;
  const having = (state: ImportState) => outcomes.filter((outcome) => outcome.state === state);
  const [accepted, present, refused] = [
    having(ImportState.QUEUED),
    having(ImportState.PRESENT),
    having(ImportState.REFUSED),
  ];
  const total = accepted.reduce((sum, { row }) => sum + (row.member?.opening?.points ?? 0n), 0n);
  const first = Number(pages.request.pageToken);
  const next = first + pages.request.pageSize;

  const importAll = async () => {
    const rows = expected.map(({ row }) => row);
    setActual(
      await importRows(rows, { validateOnly: false, addToExisting, onProgress: setRowsDone }),
    );
  };
  const confirm = !actual && (
    <Button loading={isBusy} disabled={accepted.length === 0} onClick={() => run(importAll)}>
      Import {plural(accepted.length, "member")}
    </Button>
  );
  return (
    <Panel title={actual ? "Result" : "Preview"} actions={confirm}>
      {isBusy && (
        <Progress aria-label="Rows sent" value={(100 * rowsDone) / expected.length} animated />
      )}
      <Refused problem={problem} />
      {actual && (
        <Alert
          color="teal"
          icon={<IconCheck />}
          title={`Imported ${plural(accepted.length, "member")}`}
        >
          They are stored, and their balances are being applied in the background.
        </Alert>
      )}
      <Group gap={6} role="list" aria-label="Columns">
        {columns.map(({ header, field }, at) => (
          <Badge key={at} role="listitem" color={field ? "indigo" : "gray"}>
            {header} → {field || "not used"}
          </Badge>
        ))}
      </Group>
      <SimpleGrid cols={{ base: 2, sm: 3 }}>
        <Figure label="Accepted" value={count(accepted.length)}>
          With {points(total)}
        </Figure>
        <Figure label="Here already" value={count(present.length)}>
          Left as they are
        </Figure>
        <Figure label="With errors" value={count(refused.length)}>
          Left out, and listed first
        </Figure>
      </SimpleGrid>
      <Rows
        label="Rows"
        rows={[...refused, ...accepted, ...present].slice(first, next)}
        keyOf={({ row }) => row.line}
        columns={COLUMNS}
        empty={<Empty icon={IconFileOff} title="This file has no rows" />}
      />
      <Pager pages={pages} next={next < outcomes.length ? String(next) : ""} />
    </Panel>
  );
}
