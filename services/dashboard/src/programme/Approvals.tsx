import { Group, TextInput } from "@mantine/core";
import { IconChecks } from "@tabler/icons-react";

import { LoyaltyService } from "#gen/loyalty/v1/loyalty_pb";
import type { Adjustment } from "#gen/loyalty/v1/member_pb";

import { loyalty } from "../api/client";
import { useRead } from "../api/read";
import { Action, inRow } from "../ui/Action";
import { Change } from "../ui/badges";
import { dateTime, signed } from "../ui/format";
import { ActorInput } from "../ui/inputs";
import { NamedMemberLink } from "../ui/links";
import { Empty } from "../ui/Loaded";
import { Panel } from "../ui/Page";
import { Lines, PagedRows, usePages, type Column } from "../ui/Rows";

const DECISIONS = [
  { verb: "Approve", done: "Approved", method: "approveAdjustment" },
  { verb: "Reject", done: "Rejected", method: "rejectAdjustment" },
] as const;

const COLUMNS: Column<Adjustment>[] = [
  {
    header: "Member",
    cell: ({ customerId, reason }) => (
      <Lines under={reason}>
        <NamedMemberLink id={customerId} />
      </Lines>
    ),
  },
  {
    header: "Asked by",
    isExtra: true,
    cell: ({ actor, requestedAt }) => <Lines under={dateTime(requestedAt)}>{actor}</Lines>,
  },
  { header: "Points", kind: "number", cell: ({ points }) => <Change points={points} /> },
  { header: "Actions", kind: "buttons", cell: (adjustment) => <Decide adjustment={adjustment} /> },
];

export function Approvals() {
  const pages = usePages();
  return (
    <Panel title="Pending approvals" about="Large adjustments wait here for a second person.">
      <PagedRows
        label="Pending approvals"
        read={useRead(LoyaltyService.method.listPendingAdjustments, pages.request, {
          everyMs: 2_000,
        })}
        pages={pages}
        rowsOf={(page) => page.adjustments}
        keyOf={({ customerId, adjustmentId }) => `${customerId}\n${adjustmentId}`}
        columns={COLUMNS}
        empty={<Empty icon={IconChecks} title="Nothing is waiting" />}
      />
    </Panel>
  );
}

function Decide({ adjustment }: { adjustment: Adjustment }) {
  const { customerId, adjustmentId, points, reason, actor } = adjustment;
  return (
    <Group gap={6} justify="end">
      {DECISIONS.map(({ verb, done, method }) => (
        <Action
          key={verb}
          method={LoyaltyService.method[method]}
          label={verb}
          button={inRow(`${verb} ${signed(points)} for ${customerId}`)}
          title={`${verb} ${signed(points)} points?`}
          about={`${actor} asked: ${reason}`}
          confirm={verb}
          initial={{ actor: "", reason: "" }}
          run={async (values) => {
            await loyalty[method]({ customerId, adjustmentId, ...values });
            return done;
          }}
        >
          {(form) => (
            <>
              <TextInput label="Note" data-autofocus {...form.getInputProps("reason")} />
              <ActorInput {...form.getInputProps("actor")} />
            </>
          )}
        </Action>
      ))}
    </Group>
  );
}
