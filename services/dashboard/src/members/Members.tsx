import { Avatar, Group, Loader, Paper, Stack, TextInput } from "@mantine/core";
import { useDebouncedCallback } from "@mantine/hooks";
import { IconSearch, IconUsers } from "@tabler/icons-react";
import { useEffect, useRef } from "react";
import { NavigationType, useNavigationType, useSearchParams } from "react-router";

import type { Customer } from "#gen/customer/v1/customer_pb";
import { LoyaltyService } from "#gen/loyalty/v1/loyalty_pb";

import { customers } from "../api/client";
import { useLoad, useRead } from "../api/read";
import { StatusBadge, TierBadge } from "../ui/badges";
import { count, date } from "../ui/format";
import { MemberLink } from "../ui/links";
import { Empty, Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { Lines, Pager, Rows, usePages, type Column } from "../ui/Rows";
import { CreateCustomer, nameOf } from "./customer";

interface Search {
  query: string;
  pageSize: number;
  pageToken: string;
}

/** A page of matches may be empty without being the last. */
async function firstMatches(search: Search, signal: AbortSignal) {
  let page = await customers.listCustomers(search, { signal });
  while (page.customers.length === 0 && page.nextPageToken) {
    page = await customers.listCustomers({ ...search, pageToken: page.nextPageToken }, { signal });
  }
  return page;
}

export function Members() {
  const [parameters, setParameters] = useSearchParams();
  const query = parameters.get("q") ?? "";
  const setQuery = useDebouncedCallback(
    (q: string) => setParameters(q ? { q } : {}, { replace: true }),
    150,
  );
  // Typing replaces the address. Any other change of it, such as going back, changes the box.
  const box = useRef<HTMLInputElement>(null);
  const isTyped = useNavigationType() === NavigationType.Replace;
  useEffect(() => {
    if (box.current && !isTyped) box.current.value = query;
  }, [isTyped, query]);
  const pages = usePages(query);
  const search = { query, ...pages.request };
  const found = useLoad(["members", search], (signal) => firstMatches(search, signal), {
    keepsPrevious: true,
  });
  return (
    <Page title="Members" about="Every customer, enrolled or not." actions={<CreateCustomer />}>
      <Paper withBorder p="md">
        <Stack>
          <TextInput
            ref={box}
            type="search"
            aria-label="Search members"
            placeholder="Search by name, email, phone or id"
            leftSection={found.isBehind ? <Loader size={14} /> : <IconSearch size={16} />}
            defaultValue={query}
            onChange={(event) => setQuery(event.target.value.trim())}
          />
          <Loaded read={found}>
            {(page) => (
              <>
                <Customers customers={page.customers} isSearch={query !== ""} />
                <Pager pages={pages} next={found.isBehind ? "" : page.nextPageToken} />
              </>
            )}
          </Loaded>
        </Stack>
      </Paper>
    </Page>
  );
}

function Customers({ customers, isSearch }: { customers: Customer[]; isSearch: boolean }) {
  // Read apart, so that customers can be found while the loyalty service is down.
  const customerIds = customers.map(({ id }) => id);
  const { data, problem } = useRead(
    LoyaltyService.method.batchGetMembers,
    { customerIds },
    { enabled: customers.length > 0 },
  );
  const memberOf = ({ id }: Customer) => data?.members.find((one) => one.customerId === id);
  const columns: Column<Customer>[] = [
    {
      header: "Name",
      cell: (customer) => (
        <Group gap="sm" wrap="nowrap">
          <Avatar name={customer.name} color="indigo" size={34} visibleFrom="sm" aria-hidden />
          <Lines under={customer.email || customer.phone}>
            <MemberLink id={customer.id} name={nameOf(customer)} />
          </Lines>
        </Group>
      ),
    },
    {
      header: "Status",
      cell: (customer) => data && <StatusBadge status={memberOf(customer)?.status} />,
    },
    {
      header: "Tier",
      isExtra: true,
      cell: (customer) => {
        const tier = memberOf(customer)?.balance?.tier;
        return tier && <TierBadge tier={tier} />;
      },
    },
    {
      header: "Enrolled",
      isExtra: true,
      cell: (customer) => date(memberOf(customer)?.status?.enrolledAt),
    },
    {
      header: "Points",
      kind: "number",
      cell: (customer) => {
        const balance = memberOf(customer)?.balance;
        return balance && count(balance.points);
      },
    },
  ];
  const empty = isSearch ? (
    <Empty icon={IconSearch} title="Nobody matches" about="Try the start of a name or an email." />
  ) : (
    <Empty
      icon={IconUsers}
      title="No members yet"
      about="Add one, or import a file under Programme."
    />
  );
  return (
    <Loaded read={{ data: customers, problem }}>
      {(rows) => (
        <Rows label="Members" rows={rows} keyOf={({ id }) => id} columns={columns} empty={empty} />
      )}
    </Loaded>
  );
}
