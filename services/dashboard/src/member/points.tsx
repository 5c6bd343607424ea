import { NativeSelect, SegmentedControl, TextInput } from "@mantine/core";
import type { UseFormReturnType } from "@mantine/form";
import { useDebouncedValue } from "@mantine/hooks";
import { IconArrowBackUp, IconGift, IconPlusMinus, IconShoppingCart } from "@tabler/icons-react";
import { useNavigate } from "react-router";

import { LoyaltyService } from "#gen/loyalty/v1/loyalty_pb";
import { AdjustmentState, MemberState, type Purchase } from "#gen/loyalty/v1/member_pb";

import { loyalty } from "../api/client";
import { once } from "../api/intent";
import { useProgramme } from "../api/programme";
import { useRead } from "../api/read";
import { Action, inRow } from "../ui/Action";
import { joined, points, sentence, signed } from "../ui/format";
import { ActorInput, DecimalInput, WholeInput } from "../ui/inputs";
import { memberUrl } from "../ui/links";

const method = LoyaltyService.method;
/** SpendPoints answers PENDING just before its deadline. From then on its steps are shown. */
const SPEND_PATIENCE = { timeoutMs: 2_500 };
const PREVIEW_REFUSALS: ReadonlySet<string> = new Set(["PURCHASE_TOO_LARGE", "APPROVAL_REQUIRED"]);

interface Props {
  customerId: string;
}

export function PointsActions({ customerId, state }: Props & { state: MemberState }) {
  if (state === MemberState.EXPIRED) return null;
  return (
    <>
      {state === MemberState.ACTIVE && <Earn customerId={customerId} />}
      {state === MemberState.ACTIVE && <Spend customerId={customerId} />}
      <Return customerId={customerId} />
      <Adjust customerId={customerId} />
    </>
  );
}

function Earn({ customerId }: Props) {
  const currency = useProgramme().data?.currency;
  return (
    <Action
      method={method.earnPoints}
      label="Earn"
      icon={IconShoppingCart}
      button={{ variant: "filled" }}
      title="Record a purchase"
      confirm="Earn points"
      initial={{ amount: "", purchaseId: "" }}
      run={async (values) => {
        const [amount, purchaseId] = [values.amount.trim(), values.purchaseId.trim()];
        const { pointsEarned } = await once(["earn", customerId, amount, purchaseId], (id) =>
          loyalty.earnPoints({ customerId, amount, purchaseId: purchaseId || id }),
        );
        return `Earned ${points(pointsEarned)}`;
      }}
    >
      {(form) => (
        <>
          <DecimalInput
            label="Amount"
            required
            data-autofocus
            rightSection={currency}
            rightSectionWidth={56}
            description={<Preview customerId={customerId} amount={form.values.amount.trim()} />}
            {...form.getInputProps("amount")}
          />
          <TextInput
            label="Purchase id"
            description="Such as the order number. Leave it empty to have one made."
            {...form.getInputProps("purchaseId")}
          />
        </>
      )}
    </Action>
  );
}

function Preview({ customerId, amount: typed }: Props & { amount: string }) {
  const [amount] = useDebouncedValue(typed, 200);
  const { data, problem } = useRead(
    method.previewPoints,
    { customerId, amount },
    { enabled: amount !== "" },
  );
  if (problem && PREVIEW_REFUSALS.has(problem.reason)) return sentence(problem.message);
  return data
    ? joined(`Earns ${points(data.points)}`, data.promotion)
    : "What was paid, such as 19.99";
}

type SpendValues = { rewardId: string; points: string; reason: string };

function Spend({ customerId }: Props) {
  const navigate = useNavigate();
  return (
    <Action
      method={method.spendPoints}
      label="Spend"
      icon={IconGift}
      title="Spend points"
      confirm="Spend points"
      initial={{ rewardId: "", points: "", reason: "" }}
      run={async ({ rewardId, points, reason }) => {
        const price = rewardId
          ? ({ case: "rewardId", value: rewardId } as const)
          : ({ case: "points", value: BigInt(points) } as const);
        const intent = ["spend", customerId, price.case, String(price.value), reason];
        const spend = await once(intent, async (redemptionId) => {
          await loyalty.spendPoints({ customerId, redemptionId, price, reason }, SPEND_PATIENCE);
          return redemptionId;
        });
        await navigate(memberUrl(customerId, { spend }), { preventScrollReset: true });
      }}
    >
      {(form) => <SpendInputs form={form} />}
    </Action>
  );
}

function SpendInputs({ form }: { form: UseFormReturnType<SpendValues> }) {
  const rewards = useRead(method.listRewards, { pageSize: 1_000 }).data?.rewards ?? [];
  const choices = rewards.map(({ id, name, points: price, remaining, minimumTier }) => ({
    value: id,
    label: joined(name, points(price), minimumTier, remaining === 0n && "Out of stock"),
    disabled: remaining === 0n,
  }));
  return (
    <>
      <NativeSelect
        label="Reward"
        data={[{ value: "", label: "A voucher for the points' cash value" }, ...choices]}
        {...form.getInputProps("rewardId")}
      />
      {!form.values.rewardId && (
        <WholeInput label="Points" required data-autofocus {...form.getInputProps("points")} />
      )}
      <TextInput label="Note" {...form.getInputProps("reason")} />
    </>
  );
}

/** With a purchase it is a button in that row of the ledger. */
export function Return({ customerId, purchase }: Props & { purchase?: Purchase }) {
  return (
    <Action
      method={method.returnPurchase}
      label="Return"
      icon={purchase ? undefined : IconArrowBackUp}
      button={purchase && inRow(`Return purchase ${purchase.purchaseId}`)}
      title="Return a purchase"
      about="The member is left with what the kept amount would have earned."
      confirm="Take back points"
      initial={{
        purchaseId: purchase?.purchaseId ?? "",
        amount: purchase && !purchase.returnedAmount ? purchase.amount : "",
      }}
      run={async ({ purchaseId, amount }) => {
        const request = { customerId, purchaseId, amount: amount.trim() };
        const { purchaseReturn } = await once(["return", request], (returnId) =>
          loyalty.returnPurchase({ ...request, returnId }),
        );
        return `Took back ${points(purchaseReturn?.pointsTaken ?? 0n)}`;
      }}
    >
      {(form) => (
        <>
          <TextInput
            label="Purchase id"
            required
            data-autofocus
            {...form.getInputProps("purchaseId")}
          />
          <DecimalInput label="Amount paid back" required {...form.getInputProps("amount")} />
        </>
      )}
    </Action>
  );
}

function Adjust({ customerId }: Props) {
  const threshold = useProgramme().data?.approvalThreshold;
  return (
    <Action
      method={method.adjustPoints}
      label="Adjust"
      icon={IconPlusMinus}
      title="Adjust the balance"
      confirm="Adjust"
      initial={{ direction: "Give", points: "", reason: "", actor: "" }}
      run={async (values) => {
        const { direction, reason, actor } = values;
        const change = BigInt(values.points) * (direction === "Give" ? 1n : -1n);
        const intent = ["adjust", customerId, String(change), reason, actor];
        const { adjustment } = await once(intent, (adjustmentId) =>
          loyalty.adjustPoints({ customerId, adjustmentId, points: change, reason, actor }),
        );
        return adjustment?.state === AdjustmentState.PENDING
          ? "Sent for a second person to approve"
          : `Adjusted by ${signed(change)}`;
      }}
    >
      {(form) => (
        <>
          <SegmentedControl
            aria-label="Direction"
            data={["Give", "Take"]}
            {...form.getInputProps("direction")}
          />
          <WholeInput
            label="Points"
            required
            data-autofocus
            description={
              threshold !== undefined &&
              `More than ${points(threshold)} in a day needs a second person.`
            }
            {...form.getInputProps("points")}
          />
          <TextInput label="Reason" required {...form.getInputProps("reason")} />
          <ActorInput {...form.getInputProps("actor")} />
        </>
      )}
    </Action>
  );
}
