import {
  Accordion,
  Badge,
  Button,
  Code,
  Group,
  Stack,
  Text,
  TextInput,
  Title,
} from "@mantine/core";
import { useInputState } from "@mantine/hooks";
import { IconDownload, IconSearch } from "@tabler/icons-react";

import { useDocument } from "../api/read";
import { Empty, Loaded } from "../ui/Loaded";
import { Page, Panel } from "../ui/Page";
import { Field, Fields, Prose } from "./Fields";
import { routesOf, type Body, type Description, type Route } from "./openapi";

const ADDRESS = "/openapi.json";
const COLOURS: Record<string, string> = { GET: "indigo", POST: "teal", DELETE: "red" };

export function Reference() {
  const read = useDocument<Description>(ADDRESS);
  const download = (
    <Button
      component="a"
      href={ADDRESS}
      download
      variant="default"
      leftSection={<IconDownload size={16} />}
    >
      openapi.json
    </Button>
  );
  return (
    <Page
      title="API"
      about="Each of these is also a gRPC and a gRPC-Web method, on the same port."
      actions={download}
    >
      <Loaded read={read}>{(api) => <Services api={api} />}</Loaded>
    </Page>
  );
}

function Services({ api }: { api: Description }) {
  const [filter, setFilter] = useInputState("");
  const routes = routesOf(api).filter(({ summary, verb, path, description }) =>
    `${summary} ${verb} ${path} ${description}`.toLowerCase().includes(filter.trim().toLowerCase()),
  );
  return (
    <>
      <Prose text={api.info.description} />
      <TextInput
        type="search"
        aria-label="Search the API"
        placeholder="Search by method, path or error"
        leftSection={<IconSearch size={16} />}
        value={filter}
        onChange={setFilter}
      />
      {routes.length === 0 && <Empty icon={IconSearch} title="No route matches" />}
      {api.tags.map(({ name, description }) => {
        const own = routes.filter(({ tags }) => tags.includes(name));
        if (own.length === 0) return null;
        return (
          <Panel key={name} title={name} about={<Prose text={description} />}>
            <Accordion variant="contained" order={3} keepMounted={false}>
              {own.map((route) => (
                <Accordion.Item key={route.operationId} value={route.operationId}>
                  <Accordion.Control>
                    <Group component="span" gap="xs">
                      <Badge component="span" color={COLOURS[route.verb] ?? "yellow"} miw={68}>
                        {route.verb}
                      </Badge>
                      <Text span size="sm" fw={600} flex="1 0 auto">
                        {route.summary}
                      </Text>
                      <Text span size="xs" ff="monospace" c="dimmed" pr="sm">
                        {route.path}
                      </Text>
                    </Group>
                  </Accordion.Control>
                  <Accordion.Panel>
                    <Details api={api} route={route} />
                  </Accordion.Panel>
                </Accordion.Item>
              ))}
            </Accordion>
          </Panel>
        );
      })}
    </>
  );
}

function Details({ api, route }: { api: Description; route: Route }) {
  const { description, parameters, requestBody, responses, verb, path } = route;
  const heading = (title: string) => (
    <Title order={4} fz="sm" mt="xs">
      {title}
    </Title>
  );
  const body = (title: string, { description = "", content }: Body) => (
    <>
      {heading(title)}
      <Prose text={description} />
      <Fields api={api} schema={content["application/json"].schema} />
    </>
  );
  return (
    <Stack gap="xs">
      <Prose text={description} />
      <Code block style={{ whiteSpace: "pre-wrap" }}>
        {`curl -X ${verb} '${location.origin}${path}'${requestBody ? " -d '{…}'" : ""}`}
      </Code>
      {parameters.length > 0 && heading("Parameters")}
      {parameters.map(({ name, in: place, description, schema }) => (
        <Field
          key={name}
          api={api}
          name={name}
          note={`in the ${place}`}
          schema={{ ...schema, description }}
        />
      ))}
      {requestBody && body("Body", requestBody)}
      {body("Reply", responses[200])}
      {body("Error", api.components.responses.Error)}
    </Stack>
  );
}
