import { Anchor, Button } from "@mantine/core";
import { IconExternalLink } from "@tabler/icons-react";
import { Link } from "react-router";

import { CustomerService } from "#gen/customer/v1/customer_pb";

import { useRead } from "../api/read";
import { useWorkflowUrl } from "../api/temporal";

/** An id can be any text, even "..", so it cannot be part of a path. */
export const memberUrl = (id: string, more: Record<string, string> = {}) =>
  `/member?${new URLSearchParams({ id, ...more }).toString()}`;

export function MemberLink({ id, name }: { id: string; name?: string }) {
  return (
    <Anchor component={Link} to={memberUrl(id)} size="sm" fw={500}>
      {name || id}
    </Anchor>
  );
}

/** For where only the id is known. */
export function NamedMemberLink({ id }: { id: string }) {
  const read = useRead(CustomerService.method.getCustomer, { customerId: id }, { everyMs: false });
  return <MemberLink id={id} name={read.data?.customer?.name} />;
}

export const memberWorkflow = (customerId: string) => `loyalty-customer-${customerId}`;

export function WorkflowLink({ id }: { id: string }) {
  const url = useWorkflowUrl(id);
  if (!url) return null;
  return (
    <Button
      component="a"
      href={url}
      target="_blank"
      title="Open it in the Temporal UI"
      variant="default"
      leftSection={<IconExternalLink size={16} />}
    >
      Workflow
    </Button>
  );
}
