import { Checkbox, Group, NativeSelect, TextInput } from "@mantine/core";
import type { UseFormReturnType } from "@mantine/form";
import { IconPlus, IconSearch, IconTrash } from "@tabler/icons-react";
import type { ReactElement } from "react";

import { Channel } from "#gen/scenario/v1/message_pb";
import { ScenarioService } from "#gen/scenario/v1/scenario_pb";

import { scenarios } from "../api/client";
import { Action } from "../ui/Action";
import { date } from "../ui/format";
import { Panel } from "../ui/Page";
import { CHANNELS } from "./names";

const { recordOptOut, findOptOut, deleteOptOut } = ScenarioService.method;

const INITIAL_VALUES = { channel: String(Channel.EMAIL), address: "", onlyMarketing: false };
const CHANNEL_OPTIONS = [Channel.EMAIL, Channel.SMS].map((channel) => ({
  value: String(channel),
  label: CHANNELS[channel] ?? "",
}));

type FormValues = typeof INITIAL_VALUES;

function buildAddressRequest({ channel, address }: FormValues): {
  channel: Channel;
  address: string;
} {
  return { channel: Number(channel), address };
}

/** Suppressions by address. Only their digests are stored, so they cannot be listed. */
export function OptOuts(): ReactElement {
  return (
    <Panel
      title="Opt-outs by address"
      about="A STOP reply or an unsubscribe applies to every customer with that address, even after erasure."
    >
      <Group gap="xs">
        <Action
          method={findOptOut}
          label="Look up an address"
          icon={IconSearch}
          title="Look up an address"
          confirm="Look up"
          initial={INITIAL_VALUES}
          run={async (values) => {
            const { optOut } = await scenarios.findOptOut(buildAddressRequest(values));
            if (!optOut) return `${values.address} has not opted out`;
            const scope = optOut.onlyMarketing ? "marketing" : "all messages";
            return `${values.address} opted out of ${scope} on ${date(optOut.createdAt)}`;
          }}
        >
          {(form) => <AddressInputs form={form} />}
        </Action>
        <Action
          method={recordOptOut}
          label="Record an opt-out"
          icon={IconPlus}
          title="Record an opt-out"
          confirm="Record"
          initial={INITIAL_VALUES}
          run={async (values) => {
            const { onlyMarketing } = values;
            await scenarios.recordOptOut({ ...buildAddressRequest(values), onlyMarketing });
            return "Opt-out recorded";
          }}
        >
          {(form) => (
            <>
              <AddressInputs form={form} />
              <Checkbox
                label="Allow transactional messages"
                {...form.getInputProps("onlyMarketing", { type: "checkbox" })}
              />
            </>
          )}
        </Action>
        <Action
          method={deleteOptOut}
          label="Delete an opt-out"
          icon={IconTrash}
          title="Delete an opt-out"
          about="Scenarios can then send to this address again, unless its customer is on the suppression list."
          confirm="Delete"
          isDangerous
          initial={INITIAL_VALUES}
          run={async (values) => {
            await scenarios.deleteOptOut(buildAddressRequest(values));
            return "Opt-out deleted";
          }}
        >
          {(form) => <AddressInputs form={form} />}
        </Action>
      </Group>
    </Panel>
  );
}

function AddressInputs({ form }: { form: UseFormReturnType<FormValues> }): ReactElement {
  return (
    <>
      <TextInput label="Email or phone" data-autofocus {...form.getInputProps("address")} />
      <NativeSelect label="Channel" data={CHANNEL_OPTIONS} {...form.getInputProps("channel")} />
    </>
  );
}
