import { Alert, Button, Group, Paper, Stack, Tabs } from "@mantine/core";
import { useThrottledCallback } from "@mantine/hooks";
import { IconUserOff, IconUserPlus } from "@tabler/icons-react";
import { Link, Navigate, useSearchParams } from "react-router";

import { CustomerService } from "#gen/customer/v1/customer_pb";
import { LoyaltyService, type GetCustomerStatusResponse } from "#gen/loyalty/v1/loyalty_pb";

import { loyalty } from "../api/client";
import { refresh, useRead } from "../api/read";
import { useStream } from "../api/stream";
import { Emails } from "../mailbox/Emails";
import { EditCustomer, EraseCustomer, nameOf } from "../members/customer";
import { LiveBadge, StatusBadge } from "../ui/badges";
import { joined } from "../ui/format";
import { memberWorkflow, WorkflowLink } from "../ui/links";
import { Empty, Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { Ledger } from "./Ledger";
import { Enrol, MembershipActions } from "./membership";
import { PointsActions } from "./points";
import { SpendDrawer } from "./SpendDrawer";
import { Standing } from "./Standing";
import { Vouchers } from "./Vouchers";

const { getCustomerStatus, listTransactions, getRedemption } = LoyaltyService.method;

export function Member() {
  const id = useSearchParams()[0].get("id");
  return id ? <MemberPage key={id} customerId={id} /> : <Navigate to="/members" replace />;
}

function MemberPage({ customerId }: { customerId: string }) {
  // Read apart, so that each half of the page works while the other's service is down.
  const contact = useRead(CustomerService.method.getCustomer, { customerId });
  const membership = useRead(getCustomerStatus, { customerId });
  const customer = contact.data?.customer;
  const isNoCustomer = contact.problem?.reason === "CUSTOMER_NOT_FOUND";
  const isNoMember = membership.problem?.reason === "MEMBER_NOT_FOUND";

  if (isNoCustomer && isNoMember) {
    return (
      <Page title="Not found">
        <Empty icon={IconUserOff} title="No customer has this id" about={customerId}>
          <Button component={Link} to="/members">
            Search the members
          </Button>
        </Empty>
      </Page>
    );
  }
  return (
    <Page
      tab="Member"
      title={customer ? nameOf(customer) : customerId}
      about={joined(customer?.email, customer?.phone, `Id ${customerId}`)}
      actions={
        <>
          {membership.data && <WorkflowLink id={memberWorkflow(customerId)} />}
          {customer && <EditCustomer customer={customer} />}
          {customer && <EraseCustomer customer={customer} />}
        </>
      }
    >
      {contact.problem && !isNoCustomer && (
        <Alert color="yellow" title="The contact details cannot be read now" py="xs">
          {contact.problem.message}
        </Alert>
      )}
      {isNoMember ? (
        <Paper withBorder>
          <Empty
            icon={IconUserPlus}
            title="Not enrolled"
            about="Enrol them to start earning points."
          >
            <Enrol customerId={customerId} />
          </Empty>
        </Paper>
      ) : (
        <Loaded read={membership}>
          {(member) => (
            <Membership customerId={customerId} member={member} exists={!isNoCustomer} />
          )}
        </Loaded>
      )}
    </Page>
  );
}

interface Props {
  customerId: string;
  member: GetCustomerStatusResponse;
  /** False once the customer has been erased. */
  exists: boolean;
}

function Membership({ customerId, member, exists }: Props) {
  // Each refresh cancels the one before, so a busy member's must leave time for an answer.
  const changed = useThrottledCallback(
    () => refresh(getCustomerStatus, listTransactions, getRedemption),
    500,
  );
  const stream = useStream((options) => loyalty.watchMember({ customerId }, options), changed);
  const { status } = member;
  return (
    <>
      <Group justify="space-between">
        <Group gap="xs">
          {exists && status && <PointsActions customerId={customerId} state={status.state} />}
          {exists && status && <MembershipActions customerId={customerId} state={status.state} />}
        </Group>
        <Group gap="xs">
          <StatusBadge status={status} />
          <LiveBadge stream={stream} />
        </Group>
      </Group>
      <Standing member={member} />
      <Paper withBorder p="md" pt="xs">
        <Tabs defaultValue="ledger" keepMounted={false}>
          <Tabs.List mb="xs">
            <Tabs.Tab value="ledger">Ledger</Tabs.Tab>
            <Tabs.Tab value="vouchers">Vouchers</Tabs.Tab>
            <Tabs.Tab value="emails">Emails</Tabs.Tab>
          </Tabs.List>
          {Object.entries({ ledger: Ledger, vouchers: Vouchers, emails: Emails }).map(
            ([tab, List]) => (
              <Tabs.Panel key={tab} value={tab}>
                <Stack>
                  <List customerId={customerId} />
                </Stack>
              </Tabs.Panel>
            ),
          )}
        </Tabs>
      </Paper>
      <SpendDrawer customerId={customerId} />
    </>
  );
}
