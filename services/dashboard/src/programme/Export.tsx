import { Group, SimpleGrid } from "@mantine/core";
import { IconDownload } from "@tabler/icons-react";

import { CustomerService } from "#gen/customer/v1/customer_pb";
import { LoyaltyService } from "#gen/loyalty/v1/loyalty_pb";

import { useAction } from "../api/action";
import { BULK, customers, loyalty } from "../api/client";
import { PermittedButton } from "../ui/Action";
import { words } from "../ui/format";
import { Refused } from "../ui/Loaded";
import { Panel } from "../ui/Page";

const EXPORTS = [
  {
    name: "members",
    about: "Contact details, balances and tiers, in a file that Import takes.",
    method: CustomerService.method.exportMembers,
    read: (pageToken: string) => customers.exportMembers({ pageToken }, BULK),
  },
  {
    name: "ledger",
    about: "Every entry of every member, for your accounts.",
    method: LoyaltyService.method.exportLedger,
    read: (pageToken: string) => loyalty.exportLedger({ pageToken }, BULK),
  },
];

export function Export() {
  return (
    <SimpleGrid cols={{ base: 1, md: 2 }}>
      {EXPORTS.map((one) => (
        <Download key={one.name} {...one} />
      ))}
    </SimpleGrid>
  );
}

function Download({ name, about, method, read }: (typeof EXPORTS)[number]) {
  const { run, isBusy, problem } = useAction();
  const download = async () => {
    // As blobs, which the browser may keep on disk.
    const parts = [];
    let pageToken = "";
    do {
      const page = await read(pageToken);
      parts.push(new Blob([page.csv]));
      pageToken = page.nextPageToken;
    } while (pageToken);

    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob(parts, { type: "text/csv" }));
    link.download = `${name}.csv`;
    link.click();
    URL.revokeObjectURL(link.href);
  };
  return (
    <Panel title={words(name)} about={about}>
      <Refused problem={problem} />
      <Group>
        <PermittedButton
          method={method}
          icon={IconDownload}
          loading={isBusy}
          onClick={() => run(download)}
        >
          Download {name}.csv
        </PermittedButton>
      </Group>
    </Panel>
  );
}
