import { Alert, Anchor, Drawer, Group, Stack } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { IconMail } from "@tabler/icons-react";
import { useState } from "react";

import { EmailService, EmailState, type Email } from "#gen/email/v1/email_pb";

import { useRead } from "../api/read";
import { StateBadge } from "../ui/badges";
import { dateTime, plural, words } from "../ui/format";
import { Letter } from "../ui/Letter";
import { MemberLink } from "../ui/links";
import { Empty } from "../ui/Loaded";
import { Lines, PagedRows, usePages, type Column } from "../ui/Rows";

const COLOURS = {
  [EmailState.QUEUED]: "yellow",
  [EmailState.SENT]: "teal",
  [EmailState.FAILED]: "red",
};
const stateOf = ({ state }: Email) => (
  <StateBadge state={state} names={EmailState} colours={COLOURS} />
);

/** One customer's or, with an empty id, everyone's. */
export function Emails({ customerId }: { customerId: string }) {
  const pages = usePages();
  const request = { customerId, ...pages.request };
  const [shown, setShown] = useState<Email>();
  const [isOpen, { open, close }] = useDisclosure();
  const show = (email: Email) => {
    setShown(email);
    open();
  };
  const columns: Column<Email>[] = [
    {
      header: "Subject",
      cell: (email) => (
        <Lines under={email.to}>
          <Anchor component="button" size="sm" fw={500} ta="left" onClick={() => show(email)}>
            {email.subject}
          </Anchor>
        </Lines>
      ),
    },
    { header: "State", cell: stateOf },
    {
      header: "Written",
      kind: "number",
      isExtra: true,
      cell: (email) => dateTime(email.createdAt),
    },
  ];
  return (
    <>
      <PagedRows
        label="Emails"
        read={useRead(EmailService.method.listEmails, request, { everyMs: 2_000 })}
        pages={pages}
        rowsOf={(page) => page.emails}
        keyOf={(email) => email.idempotencyKey}
        columns={columns}
        empty={
          <Empty
            icon={IconMail}
            title="No emails yet"
            about="Enrolling sends the first: a welcome."
          />
        }
      />
      <Drawer opened={isOpen} onClose={close} title={shown?.subject} size="lg">
        {shown && <Message email={shown} />}
      </Drawer>
    </>
  );
}

function Message({ email }: { email: Email }) {
  return (
    <Stack>
      <Group justify="space-between">
        <Lines under={dateTime(email.createdAt)}>
          To <MemberLink id={email.customerId} name={email.to} />
        </Lines>
        {stateOf(email)}
      </Group>
      {email.state === EmailState.SUPPRESSED && (
        <Alert title="Not sent">{words(email.lastError)}</Alert>
      )}
      {email.state !== EmailState.SUPPRESSED && email.lastError && (
        <Alert color="red" title={`Not delivered after ${plural(email.attempts, "attempt")}`}>
          {email.lastError}
        </Alert>
      )}
      <Letter body={email.body} html={email.html} />
      {email.unsubscribeUrl && (
        <Lines under={email.unsubscribeUrl}>
          Marketing, with a link to unsubscribe in one click
        </Lines>
      )}
    </Stack>
  );
}
