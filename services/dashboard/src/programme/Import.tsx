import { Checkbox, FileInput, NativeSelect, SimpleGrid, TagsInput } from "@mantine/core";
import { useForm } from "@mantine/form";
import { IconFileTypeCsv, IconLock } from "@tabler/icons-react";
import { useState } from "react";
import { v4 } from "uuid";

import { CustomerService } from "#gen/customer/v1/customer_pb";

import { useRoleNeeded } from "../api/caller";
import { useLoad } from "../api/read";
import { Empty, Loaded } from "../ui/Loaded";
import { Panel } from "../ui/Page";
import { importRows, readFile } from "./importing";
import { ImportPreview } from "./ImportPreview";

const UNSET = { value: "", label: "As the file shows" };
const FIELDS =
  "id, name, first_name, last_name, email, phone, consent, points, held_points, lifetime_points, tier, expiry, enrolled_at, grace_ends_at";

export function Import() {
  const role = useRoleNeeded()(CustomerService.method.importMembers);
  const [chosen, setChosen] = useState<{ file: File; id: string }>();
  const form = useForm({
    initialValues: {
      columns: [] as string[],
      tiers: [] as string[],
      dateOrder: "",
      decimalMark: "",
      encoding: "",
      addToExisting: false,
    },
  });
  const { addToExisting, ...options } = form.values;
  const key = ["import", chosen?.id, form.values];
  const preview = useLoad(
    key,
    async (signal) => {
      const { columns, rows } = await readFile(chosen!.file, options);
      return {
        columns,
        outcomes: await importRows(rows, { validateOnly: true, addToExisting, signal }),
      };
    },
    { enabled: chosen !== undefined, everyMs: "once" },
  );

  if (role) {
    return (
      <Empty
        icon={IconLock}
        title="Your role cannot import"
        about={`That needs the ${role} role.`}
      />
    );
  }
  return (
    <>
      <Panel
        title="Import members"
        about="From another system's CSV. Nothing changes until you confirm, no emails are sent, and nobody is imported twice."
      >
        <FileInput
          label="CSV file"
          placeholder="Choose a file"
          accept=".csv,.tsv,.txt"
          leftSection={<IconFileTypeCsv size={18} />}
          value={chosen?.file ?? null}
          onChange={(file) => setChosen(file ? { file, id: v4() } : undefined)}
        />
        {chosen && (
          <>
            <SimpleGrid cols={{ base: 1, md: 2 }}>
              <TagsInput
                label="Columns that were not recognised"
                placeholder="points=Saldo"
                description={`FIELD=HEADER, then Enter. The fields are ${FIELDS}.`}
                splitChars={[]}
                {...form.getInputProps("columns")}
              />
              <TagsInput
                label="Tiers with other names"
                placeholder="Silver=Gold"
                description="THEIRS=OURS, then Enter."
                {...form.getInputProps("tiers")}
              />
            </SimpleGrid>
            <SimpleGrid cols={{ base: 1, sm: 3 }}>
              <NativeSelect
                label="Dates"
                data={[
                  UNSET,
                  { value: "dmy", label: "Day first" },
                  { value: "mdy", label: "Month first" },
                ]}
                {...form.getInputProps("dateOrder")}
              />
              <NativeSelect
                label="Decimal mark"
                data={[UNSET, { value: ".", label: "Point" }, { value: ",", label: "Comma" }]}
                {...form.getInputProps("decimalMark")}
              />
              <NativeSelect
                label="Encoding"
                data={[
                  UNSET,
                  "windows-1252",
                  "windows-1250",
                  "windows-1251",
                  "macintosh",
                  "shift_jis",
                  "gbk",
                ]}
                {...form.getInputProps("encoding")}
              />
            </SimpleGrid>
            <Checkbox
              label="Add the balance to members who have earned points here already"
              {...form.getInputProps("addToExisting", { type: "checkbox" })}
            />
          </>
        )}
      </Panel>
      {chosen && (
        <Loaded read={preview}>
          {(preview) => (
            <ImportPreview key={JSON.stringify(key)} {...preview} addToExisting={addToExisting} />
          )}
        </Loaded>
      )}
    </>
  );
}
