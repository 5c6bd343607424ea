import { Autocomplete, Checkbox, Group, TextInput } from "@mantine/core";
import { IconPencil } from "@tabler/icons-react";

import type { SendingPolicy } from "#gen/scenario/v1/message_pb";
import { ScenarioService } from "#gen/scenario/v1/scenario_pb";

import { scenarios } from "../api/client";
import { useRead } from "../api/read";
import { Action } from "../ui/Action";
import { Facts } from "../ui/Facts";
import { plural } from "../ui/format";
import { WholeInput } from "../ui/inputs";
import { Loaded } from "../ui/Loaded";
import { Panel } from "../ui/Page";

const { getSendingPolicy, putSendingPolicy } = ScenarioService.method;

export function Policy() {
  const read = useRead(getSendingPolicy, {});
  const policy = read.data?.policy;
  return (
    <Panel
      title="Sending policy"
      about="It holds for every marketing message. Transactional ones are free of it."
      actions={policy && <Edit policy={policy} />}
    >
      <Loaded read={{ ...read, data: policy }}>
        {({ capMessages, capHours, quietFrom, quietUntil, timeZone, requiresConsent }) => (
          <Facts
            facts={{
              Cap: capMessages
                ? `${plural(capMessages, "message")} in ${plural(capHours, "hour")}`
                : "None",
              "Quiet hours": quietFrom
                ? `${quietFrom} to ${quietUntil}, ${timeZone || "in the programme's time zone"}`
                : "None",
              Consent: requiresConsent ? "Only those who agreed" : "All but those who declined",
            }}
          />
        )}
      </Loaded>
    </Panel>
  );
}

function Edit({ policy }: { policy: SendingPolicy }) {
  const { quietFrom, quietUntil, timeZone, requiresConsent } = policy;
  const cap = { capMessages: String(policy.capMessages), capHours: String(policy.capHours) };
  return (
    <Action
      method={putSendingPolicy}
      label="Edit"
      icon={IconPencil}
      button={{ size: "xs", "aria-label": "Edit the sending policy" }}
      title="Edit the sending policy"
      confirm="Save"
      initial={{ ...cap, quietFrom, quietUntil, timeZone, requiresConsent }}
      run={async ({ capMessages, capHours, ...rest }) => {
        await scenarios.putSendingPolicy({
          policy: { ...rest, capMessages: Number(capMessages), capHours: Number(capHours) },
        });
        return "Sending policy saved";
      }}
    >
      {(form) => (
        <>
          <Group grow align="start">
            <WholeInput
              label="Most messages"
              description="Over all channels. 0 is no cap."
              digits={3}
              required
              data-autofocus
              {...form.getInputProps("capMessages")}
            />
            <WholeInput label="In hours" digits={3} required {...form.getInputProps("capHours")} />
          </Group>
          <Group grow align="start">
            <TextInput
              type="time"
              label="Quiet from"
              description="Leave both empty for none."
              {...form.getInputProps("quietFrom")}
            />
            <TextInput
              type="time"
              label="Quiet until"
              description="Messages wait until then."
              {...form.getInputProps("quietUntil")}
            />
          </Group>
          <Autocomplete
            label="Time zone"
            description="If empty, the programme's."
            data={Intl.supportedValuesOf("timeZone")}
            limit={6}
            {...form.getInputProps("timeZone")}
          />
          <Checkbox
            label="Leave out customers who have not been asked for consent"
            {...form.getInputProps("requiresConsent", { type: "checkbox" })}
          />
        </>
      )}
    </Action>
  );
}
