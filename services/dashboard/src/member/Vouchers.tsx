import { Code, TextInput } from "@mantine/core";
import { IconTicket } from "@tabler/icons-react";

import { LoyaltyService } from "#gen/loyalty/v1/loyalty_pb";
import { RedemptionService, VoucherState, type Voucher } from "#gen/redemption/v1/redemption_pb";

import { loyalty } from "../api/client";
import { useRead } from "../api/read";
import { Action, inRow } from "../ui/Action";
import { StateBadge } from "../ui/badges";
import { count, dateTime, joined, money, points } from "../ui/format";
import { Empty } from "../ui/Loaded";
import { Lines, PagedRows, usePages, type Column } from "../ui/Rows";

const COLUMNS: Column<Voucher>[] = [
  {
    header: "Voucher",
    cell: ({ code, value, currency, rewardName }) => (
      <Lines under={<Code>{code}</Code>}>{joined(money(value, currency), rewardName)}</Lines>
    ),
  },
  {
    header: "State",
    cell: ({ state }) => (
      <StateBadge state={state} names={VoucherState} colours={{ [VoucherState.USABLE]: "teal" }} />
    ),
  },
  { header: "Issued", kind: "number", isExtra: true, cell: (one) => dateTime(one.reservedAt) },
  { header: "Points", kind: "number", isExtra: true, cell: (one) => count(one.points) },
  {
    header: "Actions",
    kind: "buttons",
    cell: (voucher) => voucher.state === VoucherState.USABLE && <Refund voucher={voucher} />,
  },
];

export function Vouchers({ customerId }: { customerId: string }) {
  const pages = usePages();
  const request = { customerId, ...pages.request };
  return (
    <PagedRows
      label="Vouchers"
      read={useRead(RedemptionService.method.listVouchers, request, { everyMs: 2_000 })}
      pages={pages}
      rowsOf={(page) => page.vouchers}
      keyOf={(voucher) => voucher.code}
      columns={COLUMNS}
      empty={
        <Empty icon={IconTicket} title="No vouchers yet" about="A completed spend gives one." />
      }
    />
  );
}

function Refund({ voucher }: { voucher: Voucher }) {
  const { customerId, redemptionId, code } = voucher;
  return (
    <Action
      method={LoyaltyService.method.refundRedemption}
      label="Refund"
      button={inRow(`Refund voucher ${code}`)}
      title="Refund a voucher"
      about={`The voucher becomes worthless, and the member gets ${points(voucher.points)} back.`}
      confirm="Refund"
      initial={{ reason: "" }}
      run={async ({ reason }) => {
        await loyalty.refundRedemption({ customerId, redemptionId, reason });
        return `Refunded ${points(voucher.points)}`;
      }}
    >
      {(form) => <TextInput label="Reason" data-autofocus {...form.getInputProps("reason")} />}
    </Action>
  );
}
