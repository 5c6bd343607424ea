import { Code, Loader, Text, Timeline } from "@mantine/core";
import { IconArrowBackUp, IconCheck, IconLock, IconX } from "@tabler/icons-react";
import type { ReactNode } from "react";

import { LoyaltyService, type GetRedemptionResponse } from "#gen/loyalty/v1/loyalty_pb";
import { RedemptionState, type Redemption } from "#gen/loyalty/v1/member_pb";

import { useRead } from "../api/read";
import { joined, money, points, sentence, time } from "../ui/format";
import { Loaded } from "../ui/Loaded";

interface Step {
  title: string;
  colour: string;
  icon: ReactNode;
  about: ReactNode;
  aside?: string;
}

const cross = <IconX size={14} />;
const back = <IconArrowBackUp size={14} />;

function stepsOf({ redemption: spend, failedAttempts }: GetRedemptionResponse): Step[] {
  if (!spend) return [];
  const { refusal } = spend;
  if (refusal && !refusal.reason.startsWith("REDEMPTION_") && failedAttempts.length === 0) {
    return [{ title: "Refused", colour: "red", icon: cross, about: sentence(refusal.message) }];
  }
  const held = {
    title: `Held ${points(spend.points)}`,
    colour: "indigo",
    icon: <IconLock size={14} />,
    about: "Set aside while the reward is reserved.",
    aside: joined(time(spend.requestedAt), spend.rewardName, spend.reason),
  };
  const failures = failedAttempts.map(({ number, error, failedAt }) => ({
    title: number === 0 ? "The quick first try failed" : `Attempt ${number} failed`,
    colour: "red",
    icon: cross,
    about: error,
    aside: time(failedAt),
  }));
  return [held, ...failures, ...ending(spend)];
}

function ending(spend: Redemption): Step[] {
  const { state, voucher, refusal } = spend;
  if (state === RedemptionState.PENDING) {
    const about = "It goes on by itself, even if you close this.";
    const icon = <Loader size={14} color="white" />;
    return [{ title: "Reserving the reward…", colour: "indigo", icon, about }];
  }
  if (state === RedemptionState.COMPENSATED) {
    const about = `The member has the ${points(spend.points)} back, and no voucher.`;
    const aside = refusal && sentence(refusal.message);
    return [{ title: "Compensated", colour: "yellow.8", icon: back, about, aside }];
  }
  const about = voucher && (
    <>
      A voucher for {money(voucher.value, voucher.currency)}: <Code>{voucher.code}</Code>
    </>
  );
  const completed = { title: "Completed", colour: "teal", icon: <IconCheck size={14} />, about };
  if (state === RedemptionState.COMPLETED) return [completed];
  const refunded = {
    title: "Refunded",
    colour: "yellow.8",
    icon: back,
    about: "The voucher was voided, and the points came back.",
    aside: joined(spend.refundReason, spend.refundActor),
  };
  return [completed, refunded];
}

export function SpendSteps(request: { customerId: string; redemptionId: string }) {
  const read = useRead(LoyaltyService.method.getRedemption, request, {
    everyMs: (data) => (data?.redemption?.state === RedemptionState.PENDING ? 400 : 5_000),
  });
  return (
    <Loaded read={read}>
      {(spend) => {
        const steps = stepsOf(spend);
        return (
          <Timeline
            active={steps.length}
            bulletSize={24}
            lineWidth={2}
            role="list"
            aria-label="Steps"
            aria-live="polite"
          >
            {steps.map(({ title, colour, icon, about, aside }) => (
              <Timeline.Item
                key={title}
                role="listitem"
                title={title}
                color={colour}
                bullet={icon}
                fz="sm"
              >
                <Text size="sm">{about}</Text>
                <Text size="xs" c="dimmed">
                  {aside}
                </Text>
              </Timeline.Item>
            ))}
          </Timeline>
        );
      }}
    </Loaded>
  );
}
