import { SimpleGrid } from "@mantine/core";

import { Page, Panel } from "../ui/Page";
import { Sections } from "../ui/Sections";
import { List } from "./List";
import { OptOuts } from "./OptOuts";
import { Outbound } from "./Outbound";
import { Policy } from "./Policy";
import { Publish } from "./Publish";
import { SetAside } from "./SetAside";
import { Suppressions } from "./Suppressions";

const TABS = {
  scenarios: () => (
    <>
      <List />
      <SetAside />
    </>
  ),
  simulator: () => (
    <SimpleGrid cols={{ base: 1, md: 2 }}>
      <Panel title="Publish an event" about="It is a real event, which active scenarios act on.">
        <Publish />
      </Panel>
      <Panel title="Outbound messages" about="Stand in for the provider, and say how each fares.">
        <Outbound />
      </Panel>
    </SimpleGrid>
  ),
  sending: () => (
    <>
      <Policy />
      <Suppressions />
      <OptOuts />
    </>
  ),
};

export function Scenarios() {
  return (
    <Page title="Scenarios" about="What customers are sent, and when, drawn as flows.">
      <Sections path="/scenarios" tabs={TABS} />
    </Page>
  );
}
