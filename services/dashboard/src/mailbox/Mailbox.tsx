import { Paper, Stack } from "@mantine/core";

import { Page } from "../ui/Page";
import { Emails } from "./Emails";

export function Mailbox() {
  return (
    <Page title="Mailbox" about="Every email that the programme has written, newest first.">
      <Paper withBorder p="md">
        <Stack>
          <Emails customerId="" />
        </Stack>
      </Paper>
    </Page>
  );
}
