import "@xyflow/react/dist/style.css";
import "./canvas.css";

import { Center } from "@mantine/core";
import { IconDragDrop } from "@tabler/icons-react";
import {
  Background,
  MarkerType,
  ReactFlow,
  useReactFlow,
  useViewportStore,
  type Dimensions,
  type Edge,
  type EdgeChange,
  type NodeChange,
} from "@xyflow/react";
import { useEffect, useState, type DragEvent } from "react";

import type { Graph, Problem } from "#gen/scenario/v1/graph_pb";
import type { NodeCounts, Step } from "#gen/scenario/v1/run_pb";

import { Empty } from "../ui/Loaded";
import { Card, type CardNode } from "./Card";
import type { Draft } from "./draft";
import * as graphs from "./graph";
import { KINDS } from "./kinds";
import { DRAGGED_KIND, FIT, Tools } from "./Tools";

const NODE_TYPES = { card: Card };
const DELETE_KEYS = ["Delete", "Backspace"];
const ARROW = { width: 26, height: 26 };

const idOf = ({ id }: { id: string }) => id;

interface Props {
  graph: Graph;
  /** Takes the edits. Without it, the graph is only to be looked at. */
  draft?: Draft;
  problems?: Problem[];
  counts?: Record<string, NodeCounts>;
  /** A run's, to highlight. */
  path?: Step[];
  selected?: string;
  select?: (id: string) => void;
  deselect?: (id: string) => void;
}

export function Canvas(props: Props) {
  const { graph, draft, problems = [], counts, path, selected, select, deselect } = props;
  const flow = useReactFlow();
  // React Flow hides a node until it is given back the size that it measured.
  const [sizes, setSizes] = useState(new Map<string, Dimensions | undefined>());
  const [selectedEdge, setSelectedEdge] = useState<string>();
  const width = useViewportStore((state) => state.width);
  useEffect(() => {
    // With no nodes, the fit would wait for the first, and pull it away from where it was dropped.
    if (flow.getNodes().length > 0) void flow.fitView(FIT);
  }, [flow, width]);

  const nameOf = (id: string) => graphs.nameIn(graph, graphs.nodeOf(graph, id));
  const nodes = graph.nodes.map((node): CardNode => ({
    id: node.id,
    type: "card",
    ariaLabel: nameOf(node.id),
    position: graphs.placeOf(node),
    measured: sizes.get(node.id),
    selected: node.id === selected,
    data: {
      node,
      problems: problems.filter(({ nodeId }) => nodeId === node.id).map((it) => it.message),
      counts: counts && Object.hasOwn(counts, node.id) ? counts[node.id] : undefined,
      visits: path?.filter(({ nodeId }) => nodeId === node.id),
    },
  }));
  const edges = graphs.drawableEdges(graph).map((edge): Edge => {
    const { id, source, target } = edge;
    const output = graphs.outputOf(graph, edge);
    const isTaken = path?.some((step) => step.nodeId === source && step.output === output);
    const color = isTaken ? "var(--path)" : "var(--xy-edge-stroke)";
    return {
      id,
      source,
      target,
      sourceHandle: output,
      ariaLabel: `${nameOf(source)}, ${output}, to ${nameOf(target)}${isTaken ? ": taken" : ""}`,
      className: path && (isTaken ? "taken" : "not-taken"),
      markerEnd: { type: MarkerType.ArrowClosed, color, markerUnits: "userSpaceOnUse", ...ARROW },
      selected: !selected && id === selectedEdge,
    };
  });

  function changeNode(change: NodeChange) {
    if (change.type === "dimensions") {
      setSizes((sizes) => new Map(sizes).set(change.id, change.dimensions));
    } else if (change.type === "select") {
      (change.selected ? select : deselect)?.(change.id);
    } else if (change.type === "position" && change.position) {
      const { id, position } = change;
      draft?.edit((graph) => graphs.move(graph, id, position), `move ${id}`);
    }
  }
  function changeEdge(change: EdgeChange) {
    if (change.type !== "select") return;
    setSelectedEdge((id) => (change.selected ? change.id : id === change.id ? undefined : id));
  }
  function drop(event: DragEvent) {
    const type = event.dataTransfer.getData(DRAGGED_KIND);
    if (!Object.hasOwn(KINDS, type)) return;
    event.preventDefault();
    const { x, y } = flow.screenToFlowPosition({ x: event.clientX, y: event.clientY });
    const node = graphs.newNode(type, { x: x - graphs.NODE_WIDTH / 2, y: y - 24 });
    draft?.edit((graph) => graphs.add(graph, node));
    select?.(node.id);
  }

  const isEditable = draft !== undefined;
  return (
    <ReactFlow
      aria-label="Canvas"
      nodes={nodes}
      edges={edges}
      nodeTypes={NODE_TYPES}
      nodesDraggable={isEditable}
      nodesConnectable={isEditable}
      elementsSelectable={select !== undefined}
      // The keyboard reaches an edge through its node's properties.
      edgesFocusable={false}
      deleteKeyCode={isEditable ? DELETE_KEYS : null}
      selectionKeyCode={null}
      multiSelectionKeyCode={null}
      // It would take the space bar from the rest of the page.
      panActivationKeyCode={null}
      // The wheel scrolls the page, and zooms only with Ctrl.
      preventScrolling={false}
      minZoom={0.2}
      connectionRadius={40}
      onNodesChange={(changes) => changes.toArray().forEach(changeNode)}
      onEdgesChange={(changes) => changes.toArray().forEach(changeEdge)}
      onNodeDragStop={draft?.endGesture}
      onConnect={({ source, sourceHandle, target }) =>
        draft?.edit((graph) => graphs.connect(graph, source, sourceHandle ?? "", target))
      }
      onDelete={({ nodes, edges }) =>
        draft?.edit((graph) => graphs.remove(graph, nodes.map(idOf), edges.map(idOf)))
      }
      onDragOver={(event) => {
        if (isEditable && event.dataTransfer.types.includes(DRAGGED_KIND)) event.preventDefault();
      }}
      onDrop={drop}
    >
      <Background gap={20} />
      <Tools draft={draft} />
      {nodes.length === 0 && (
        <Center pos="absolute" inset={0} p="md">
          <Empty
            icon={IconDragDrop}
            title="Begin with a trigger"
            about="Drag nodes here from the palette, or press them there. Then drag from each output to the node that follows."
          />
        </Center>
      )}
    </ReactFlow>
  );
}
