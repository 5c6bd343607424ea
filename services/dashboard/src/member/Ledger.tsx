import { Button, Group } from "@mantine/core";
import { IconReceipt } from "@tabler/icons-react";
import { Link } from "react-router";

import { LoyaltyService } from "#gen/loyalty/v1/loyalty_pb";
import { RedemptionState, TransactionKind, type Transaction } from "#gen/loyalty/v1/member_pb";

import { useRead } from "../api/read";
import { inRow } from "../ui/Action";
import { Change, StateBadge } from "../ui/badges";
import { count, dateTime, joined, money, points, words } from "../ui/format";
import { memberUrl } from "../ui/links";
import { Empty } from "../ui/Loaded";
import { Lines, PagedRows, usePages, type Column } from "../ui/Rows";
import { Return } from "./points";

const SPEND_COLOURS = {
  [RedemptionState.PENDING]: "indigo",
  [RedemptionState.COMPLETED]: "teal",
  [RedemptionState.COMPENSATED]: "yellow",
};

function Details({ entry }: { entry: Transaction }) {
  const { purchase, purchaseReturn: returned, redemption, adjustment } = entry;
  const currency = (returned ?? purchase)?.currency;
  if (returned) {
    const shortfall = returned.shortfall > 0n && `${points(returned.shortfall)} short`;
    return joined(money(returned.amount, currency), returned.purchaseId, shortfall, returned.actor);
  }
  if (purchase) {
    const back = purchase.returnedAmount && `${money(purchase.returnedAmount, currency)} returned`;
    const { amount, promotion, purchaseId, actor } = purchase;
    return joined(money(amount, currency), back, promotion, purchaseId, actor);
  }
  if (adjustment) {
    const { reason, actor, decidedBy } = adjustment;
    return joined(reason, actor, decidedBy && `approved by ${decidedBy}`);
  }
  if (entry.kind === TransactionKind.COMPENSATION) return redemption?.refusal?.message;
  if (entry.kind === TransactionKind.REFUND) {
    return joined(redemption?.refundReason, redemption?.refundActor);
  }
  return joined(redemption?.rewardName, redemption?.reason, redemption?.actor);
}

export function Ledger({ customerId }: { customerId: string }) {
  const pages = usePages();
  const request = { customerId, ...pages.request };
  const read = useRead(LoyaltyService.method.listTransactions, request, { keepsPrevious: true });
  const columns: Column<Transaction>[] = [
    {
      header: "Entry",
      cell: (entry) => (
        <Lines under={<Details entry={entry} />}>
          <Group gap={6}>
            {words(TransactionKind[entry.kind])}
            {entry.kind === TransactionKind.SPEND && entry.redemption && (
              <StateBadge
                state={entry.redemption.state}
                names={RedemptionState}
                colours={SPEND_COLOURS}
              />
            )}
          </Group>
        </Lines>
      ),
    },
    { header: "When", kind: "number", isExtra: true, cell: (entry) => dateTime(entry.recordedAt) },
    { header: "Points", kind: "number", cell: (entry) => <Change points={entry.points} /> },
    { header: "Balance", kind: "number", isExtra: true, cell: (entry) => count(entry.pointsAfter) },
    {
      header: "Actions",
      kind: "buttons",
      cell: ({ kind, purchase, redemption }) =>
        redemption ? (
          <Button
            component={Link}
            to={memberUrl(customerId, { spend: redemption.redemptionId })}
            preventScrollReset
            variant="default"
            {...inRow(`Steps of spend ${redemption.redemptionId}`)}
          >
            Steps
          </Button>
        ) : (
          kind === TransactionKind.EARN &&
          purchase?.returnedAmount !== purchase?.amount && (
            <Return customerId={customerId} purchase={purchase} />
          )
        ),
    },
  ];
  return (
    <PagedRows
      label="Ledger"
      read={read}
      pages={pages}
      rowsOf={(page) => page.transactions}
      keyOf={(entry) => entry.number}
      columns={columns}
      empty={
        <Empty icon={IconReceipt} title="No entries yet" about="A purchase makes the first." />
      }
    />
  );
}
