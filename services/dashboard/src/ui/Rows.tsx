import { Button, Group, Table, Text, VisuallyHidden } from "@mantine/core";
import { IconChevronLeft, IconChevronRight } from "@tabler/icons-react";
import { useState, type ReactNode } from "react";

import type { Read } from "../api/read";
import { Loaded } from "./Loaded";

export interface Column<T> {
  header: string;
  cell: (row: T) => ReactNode;
  /** Numbers and buttons stand to the right. A column of buttons shows no header. */
  kind?: "number" | "buttons";
  /** Left out at phone width. */
  isExtra?: boolean;
}

interface Props<T> {
  label: string;
  rows: readonly T[];
  keyOf: (row: T) => string | bigint;
  columns: Column<T>[];
  empty?: ReactNode;
}

export function Rows<T>({ label, rows, keyOf, columns, empty }: Props<T>) {
  if (rows.length === 0) return empty;
  const layout = ({ kind, isExtra }: Column<T>) => ({
    className: kind && "tight-cell",
    ta: kind && ("right" as const),
    visibleFrom: isExtra ? "sm" : undefined,
  });
  return (
    <Table aria-label={label}>
      <Table.Thead>
        <Table.Tr>
          {columns.map((column) => (
            <Table.Th key={column.header} {...layout(column)}>
              {column.kind === "buttons" ? (
                <VisuallyHidden>{column.header}</VisuallyHidden>
              ) : (
                column.header
              )}
            </Table.Th>
          ))}
        </Table.Tr>
      </Table.Thead>
      <Table.Tbody>
        {rows.map((row) => (
          <Table.Tr key={keyOf(row)}>
            {columns.map((column) => (
              <Table.Td key={column.header} {...layout(column)}>
                {column.cell(row)}
              </Table.Td>
            ))}
          </Table.Tr>
        ))}
      </Table.Tbody>
    </Table>
  );
}

/** A line, with a quieter one under it. */
export function Lines({ children, under }: { children: ReactNode; under?: ReactNode }) {
  return (
    <div>
      <Text component="div" size="sm">
        {children}
      </Text>
      {under && (
        <Text component="div" size="xs" c="dimmed">
          {under}
        </Text>
      )}
    </div>
  );
}

const PAGE_SIZE = 20;

/** The place in a list that is paged by tokens. It starts again when `list` changes. */
export function usePages(list = "") {
  const [place, setPlace] = useState({ list, tokens: [] as string[] });
  if (place.list !== list) setPlace({ list, tokens: [] });
  const { tokens } = place;
  return {
    request: { pageSize: PAGE_SIZE, pageToken: tokens.at(-1) ?? "" },
    tokens,
    go: (tokens: string[]) => setPlace({ list, tokens }),
  };
}

interface PagerProps {
  pages: ReturnType<typeof usePages>;
  next: string;
}

export function Pager({ pages: { tokens, go }, next }: PagerProps) {
  if (tokens.length === 0 && !next) return null;
  return (
    <Group justify="space-between">
      <Text size="sm" c="dimmed">
        Page {tokens.length + 1}
      </Text>
      <Group gap="xs">
        <Button
          variant="default"
          size="xs"
          leftSection={<IconChevronLeft size={14} />}
          disabled={tokens.length === 0}
          onClick={() => go(tokens.slice(0, -1))}
        >
          Previous
        </Button>
        <Button
          variant="default"
          size="xs"
          rightSection={<IconChevronRight size={14} />}
          disabled={!next}
          // The page before stays on show while this one loads, with the same token.
          onClick={() => next !== tokens.at(-1) && go([...tokens, next])}
        >
          Next
        </Button>
      </Group>
    </Group>
  );
}

interface PagedProps<P, T> extends Omit<Props<T>, "rows"> {
  read: Read<P>;
  pages: PagerProps["pages"];
  rowsOf: (page: P) => T[];
}

/** One page of a list method's reply. */
export function PagedRows<P extends { nextPageToken: string }, T>(props: PagedProps<P, T>) {
  const { read, pages, rowsOf, ...table } = props;
  return (
    <Loaded read={read}>
      {(page) => (
        <>
          <Rows rows={rowsOf(page)} {...table} />
          <Pager pages={pages} next={page.nextPageToken} />
        </>
      )}
    </Loaded>
  );
}
