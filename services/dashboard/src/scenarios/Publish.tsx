import { IconSend } from "@tabler/icons-react";
import { useState } from "react";

import { EventSource } from "#gen/scenario/v1/event_pb";
import { ScenarioService } from "#gen/scenario/v1/scenario_pb";

import { scenarios } from "../api/client";
import { once } from "../api/intent";
import { InlineForm } from "../ui/Action";
import { Loaded } from "../ui/Loaded";
import { EventFields, EventSelect, useCatalogue, type FieldValues } from "./catalogue";
import { CustomerInput } from "./CustomerInput";

/** Publishes an external event. `suggested` is the default type, if it is an external one. */
export function Publish({ suggested = "" }: { suggested?: string }) {
  const [customerId, setCustomerId] = useState("");
  const { read, eventTypes } = useCatalogue();
  const names = eventTypes
    .filter(({ source }) => source === EventSource.EXTERNAL)
    .map(({ name }) => name);
  const [type = names.includes(suggested) ? suggested : "", setType] = useState<string>();
  const [fieldsByType, setFieldsByType] = useState<Record<string, FieldValues>>({});
  const fields = fieldsByType[type] ?? {};
  const publish = async () => {
    const event = { type, customerId, fields };
    const { duplicate } = await once(["event", event], (id) =>
      scenarios.publish({ event: { id, ...event } }),
    );
    return duplicate ? `${type} had been published already` : `Published ${type}`;
  };
  return (
    <Loaded read={read}>
      {() => (
        <InlineForm
          method={ScenarioService.method.publish}
          icon={IconSend}
          confirm="Publish"
          run={publish}
        >
          <CustomerInput value={customerId} onChange={setCustomerId} />
          <EventSelect names={names} value={type} onChange={setType} />
          <EventFields
            event={type}
            values={fields}
            onChange={(values) => setFieldsByType({ ...fieldsByType, [type]: values })}
          />
        </InlineForm>
      )}
    </Loaded>
  );
}
