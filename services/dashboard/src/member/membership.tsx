import { TextInput } from "@mantine/core";
import { IconDoorEnter, IconDoorExit, IconUserPlus } from "@tabler/icons-react";

import { LoyaltyService } from "#gen/loyalty/v1/loyalty_pb";
import { MemberState } from "#gen/loyalty/v1/member_pb";

import { loyalty } from "../api/client";
import { Action } from "../ui/Action";

const { enroll, leaveProgram, rejoinProgram } = LoyaltyService.method;

export function MembershipActions(props: { customerId: string; state: MemberState }) {
  const { customerId, state } = props;
  if (state === MemberState.EXPIRED) return <Enrol customerId={customerId} />;
  return state === MemberState.ACTIVE ? (
    <Action
      key="leave"
      method={leaveProgram}
      label="Leave"
      icon={IconDoorExit}
      title="Leave the programme"
      about="They can rejoin during the grace period, with everything as it was. After it, their points are forfeited."
      confirm="Leave"
      isDangerous
      initial={{ reason: "" }}
      run={async ({ reason }) => {
        await loyalty.leaveProgram({ customerId, reason });
        return "The grace period has begun";
      }}
    >
      {(form) => <TextInput label="Reason" data-autofocus {...form.getInputProps("reason")} />}
    </Action>
  ) : (
    <Action
      key="rejoin"
      method={rejoinProgram}
      label="Rejoin"
      icon={IconDoorEnter}
      button={{ variant: "filled" }}
      title="Rejoin the programme"
      about="Their points and tier will be as they were."
      confirm="Rejoin"
      run={async () => {
        await loyalty.rejoinProgram({ customerId });
        return "Rejoined";
      }}
    />
  );
}

export function Enrol({ customerId }: { customerId: string }) {
  return (
    <Action
      method={enroll}
      label="Enrol"
      icon={IconUserPlus}
      button={{ variant: "filled" }}
      title="Enrol in the programme"
      about="They start with no points, and get a welcome if they have an email."
      confirm="Enrol"
      run={async () => {
        await loyalty.enroll({ customerId });
        return "Enrolled";
      }}
    />
  );
}
