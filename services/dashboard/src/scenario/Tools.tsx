import { ActionIcon, Button, Group, Tooltip } from "@mantine/core";
import { useHotkeys } from "@mantine/hooks";
import {
  IconArrowBackUp,
  IconArrowForwardUp,
  IconFocusCentered,
  IconMinus,
  IconPlus,
  type Icon,
} from "@tabler/icons-react";
import { Panel, useReactFlow } from "@xyflow/react";

import type { Draft } from "./draft";
import { add, freePlace, newNode, nodeOf } from "./graph";
import { KINDS } from "./kinds";

export const DRAGGED_KIND = "application/x-scenario-node";
export const FIT = { maxZoom: 1, padding: { x: "16px", top: "52px", bottom: "16px" } } as const;

interface PaletteProps {
  draft: Draft;
  selected?: string;
  select: (id: string) => void;
}

/** Each type of node, to be dragged to the canvas, or pressed to go under the selected one. */
export function Palette({ draft, selected, select }: PaletteProps) {
  const flow = useReactFlow();
  const place = (type: string) => {
    const node = newNode(type, freePlace(draft.graph, nodeOf(draft.graph, selected)));
    draft.edit((graph) => add(graph, node));
    select(node.id);
    void flow.fitView(FIT);
  };
  return (
    <Group role="group" aria-label="Palette" gap={6}>
      {Object.entries(KINDS).map(([type, { name, about, icon: Icon, colour }]) => (
        <Button
          key={type}
          variant="default"
          size="xs"
          px={8}
          title={about}
          aria-label={`Add ${name}`}
          leftSection={<Icon size={16} color={`var(--mantine-color-${colour}-light-color)`} />}
          style={{ cursor: "grab" }}
          styles={{ section: { marginInlineEnd: 6 } }}
          draggable
          onDragStart={(event) => event.dataTransfer.setData(DRAGGED_KIND, type)}
          onClick={(event) => event.detail > 1 || place(type)}
        >
          {name}
        </Button>
      ))}
    </Group>
  );
}

/** The buttons that lie on the canvas. */
export function Tools({ draft }: { draft?: Draft }) {
  const flow = useReactFlow();
  useHotkeys([
    ["mod+Z", () => draft?.undo()],
    ["mod+shift+Z", () => draft?.redo()],
    ["mod+Y", () => draft?.redo()],
  ]);
  return (
    <Panel position="top-right">
      <Group gap="xs">
        {draft && (
          <ActionIcon.Group>
            <Tool label="Undo" icon={IconArrowBackUp} isOff={!draft.canUndo} act={draft.undo} />
            <Tool label="Redo" icon={IconArrowForwardUp} isOff={!draft.canRedo} act={draft.redo} />
          </ActionIcon.Group>
        )}
        <ActionIcon.Group>
          <Tool label="Zoom in" icon={IconPlus} act={flow.zoomIn} />
          <Tool label="Zoom out" icon={IconMinus} act={flow.zoomOut} />
          <Tool label="Show it all" icon={IconFocusCentered} act={() => flow.fitView(FIT)} />
        </ActionIcon.Group>
      </Group>
    </Panel>
  );
}

function Tool(props: { label: string; icon: Icon; isOff?: boolean; act: () => unknown }) {
  const { label, icon: Icon, isOff, act } = props;
  return (
    <Tooltip label={label}>
      <ActionIcon
        variant="default"
        size={30}
        aria-label={label}
        // Not `disabled`, which would drop the keyboard's place at the last undo.
        aria-disabled={isOff}
        data-disabled={isOff || undefined}
        onClick={() => act()}
      >
        <Icon size={16} />
      </ActionIcon>
    </Tooltip>
  );
}
