import {
  Alert,
  Anchor,
  Button,
  Fieldset,
  NativeSelect,
  Stack,
  TextInput,
  Title,
} from "@mantine/core";
import { IconCircleCheck, IconTrash } from "@tabler/icons-react";
import { useRef } from "react";

import type { Graph, Node, Problem } from "#gen/scenario/v1/graph_pb";

import type { Read } from "../api/read";
import { useCatalogue } from "../scenarios/catalogue";
import { plural, sentence, words } from "../ui/format";
import { Loaded } from "../ui/Loaded";
import type { Draft } from "./draft";
import { connect, edgeFrom, hasInput, nameIn, nodeOf, remove } from "./graph";
import { kindOf } from "./kinds";
import { Settings } from "./Settings";

interface Props {
  draft: Draft;
  problems: Read<Problem[]>;
  selected?: string;
  select: (id?: string) => void;
}

const choices = (graph: Graph, nodes: Node[], none: string) => [
  { value: "", label: none },
  ...nodes.map((node) => ({ value: node.id, label: nameIn(graph, node) })),
];

/** Those of the selected node, or else of the whole scenario. */
export function Properties({ draft, problems, selected, select }: Props) {
  const { graph } = draft;
  const node = nodeOf(graph, selected);
  const chooser = useRef<HTMLSelectElement>(null);
  const catalogue = useCatalogue().read;
  // What was pressed is about to go, and the keyboard needs somewhere to be.
  const show = (id?: string) => {
    select(id);
    chooser.current?.focus();
  };
  return (
    <Stack gap="sm">
      <NativeSelect
        ref={chooser}
        label="Properties of"
        description={node && kindOf(node).about}
        data={choices(graph, graph.nodes, "The scenario")}
        value={node?.id ?? ""}
        onChange={(event) => select(event.target.value || undefined)}
      />
      <Fieldset variant="unstyled" disabled={!draft.mayEdit} miw={0}>
        <Stack gap="sm" key={node?.id}>
          {node ? (
            <>
              <Loaded read={catalogue}>{() => <Settings draft={draft} node={node} />}</Loaded>
              {problems.data
                ?.filter(({ nodeId }) => nodeId === node.id)
                .map(({ message }, at) => (
                  <Alert key={at} color="red" py="xs" role="status">
                    {sentence(message)}
                  </Alert>
                ))}
              <Outputs draft={draft} node={node} />
              <Button
                variant="default"
                leftSection={<IconTrash size={16} />}
                onClick={() => {
                  draft.edit((graph) => remove(graph, [node.id]));
                  show();
                }}
              >
                Remove this node
              </Button>
            </>
          ) : (
            <>
              <TextInput
                label="Name"
                required
                value={draft.name}
                onChange={(event) => draft.rename(event.target.value)}
              />
              {draft.mayEdit && (
                <Loaded read={problems}>
                  {(problems) => <Problems graph={graph} problems={problems} show={show} />}
                </Loaded>
              )}
            </>
          )}
        </Stack>
      </Fieldset>
    </Stack>
  );
}

function Outputs({ draft: { graph, edit }, node }: { draft: Draft; node: Node }) {
  const targets = choices(graph, graph.nodes.filter(hasInput), "Nothing: the run ends");
  return kindOf(node).outputs.map((output) => (
    <NativeSelect
      key={output}
      label={`${words(output)} leads to`}
      data={targets}
      value={edgeFrom(graph, node.id, output)?.target ?? ""}
      onChange={({ target: { value } }) => edit((graph) => connect(graph, node.id, output, value))}
    />
  ));
}

function Problems(props: { graph: Graph; problems: Problem[]; show: (id: string) => void }) {
  const { graph, problems, show } = props;
  if (problems.length === 0) {
    return (
      <Alert color="teal" icon={<IconCircleCheck />} py="xs" role="status">
        The flow has no problems.
      </Alert>
    );
  }
  return (
    <Stack gap={6} fz="sm">
      <Title order={2}>{plural(problems.length, "problem")} to mend</Title>
      {problems.map(({ nodeId, message }, at) => (
        <div key={at}>
          {nodeId && (
            <Anchor component="button" size="sm" fw={500} mr={6} onClick={() => show(nodeId)}>
              {nameIn(graph, nodeOf(graph, nodeId))}
            </Anchor>
          )}
          {sentence(message)}
        </div>
      ))}
    </Stack>
  );
}
