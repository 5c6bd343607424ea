import { useThrottledValue } from "@mantine/hooks";
import { IconActivity } from "@tabler/icons-react";

import { EventKind, type Event } from "#gen/loyalty/v1/event_pb";

import { loyalty } from "../api/client";
import { createStore } from "../api/store";
import { useStream } from "../api/stream";
import { Change, LiveBadge } from "../ui/badges";
import { count, joined, time, words } from "../ui/format";
import { NamedMemberLink } from "../ui/links";
import { Empty, Loaded } from "../ui/Loaded";
import { Panel } from "../ui/Page";
import { Lines, Rows, type Column } from "../ui/Rows";

const EVENTS_SHOWN = 10;
/** After longer than this, catching up could mean millions of events to show ten. */
const CATCH_UP_MS = 10 * 60_000;

const feed = createStore({ events: [] as Event[], cursor: "", heardAt: 0 });

/** Where an event's own name would not be clear. */
const LABELS: Record<number, string> = {
  [EventKind.HELD]: "Began a spend",
  [EventKind.SPENT]: "Spend completed",
  [EventKind.COMPENSATED]: "Spend compensated",
  [EventKind.LEFT]: "Left the programme",
};

const COLUMNS: Column<Event>[] = [
  { header: "Member", cell: (event) => <NamedMemberLink id={event.customerId} /> },
  {
    header: "What happened",
    cell: ({ kind, previousTier, balance, refusal }) => (
      <Lines under={joined(previousTier && `${previousTier} → ${balance?.tier}`, refusal?.message)}>
        {LABELS[kind] ?? words(EventKind[kind])}
      </Lines>
    ),
  },
  {
    header: "Points",
    kind: "number",
    cell: ({ points }) => points !== 0n && <Change points={points} />,
  },
  {
    header: "Balance",
    kind: "number",
    isExtra: true,
    cell: ({ balance }) => balance && count(balance.points),
  },
  { header: "Time", kind: "number", isExtra: true, cell: (event) => time(event.recordedAt) },
];

export function Activity() {
  const stream = useStream(
    (options) => {
      const { cursor, heardAt } = feed.get();
      const from = cursor && Date.now() - heardAt < CATCH_UP_MS ? { cursor } : { onlyNew: true };
      return loyalty.streamEvents(from, options);
    },
    ({ events, cursor }) => {
      const all = [...events.toReversed(), ...feed.get().events];
      feed.set({ events: all.slice(0, EVENTS_SHOWN), cursor, heardAt: Date.now() });
    },
    ({ reason }) => reason === "CURSOR_EXPIRED" && feed.set({ ...feed.get(), cursor: "" }),
  );
  // Each new row looks a name up, so a busy programme is shown once a second.
  const events = useThrottledValue(feed.useValue().events, 1_000);
  const data = stream.isLive || events.length > 0 ? events : undefined;
  return (
    <Panel title="Live activity" actions={<LiveBadge stream={stream} />}>
      <Loaded read={{ data, problem: stream.problem }}>
        {(events) => (
          <Rows
            label="Live activity"
            rows={events}
            keyOf={(event) => `${event.number} ${event.customerId}`}
            columns={COLUMNS}
            empty={
              <Empty
                icon={IconActivity}
                title="All quiet"
                about="Purchases, spends and new members appear here as they happen."
              />
            }
          />
        )}
      </Loaded>
    </Panel>
  );
}
