// Questions about a graph, and edits, each of which gives a new graph.

import { create } from "@bufbuild/protobuf";
import { v4 } from "uuid";

import {
  EdgeSchema,
  GraphSchema,
  NodeDataSchema,
  NodeSchema,
  PositionSchema,
  type Edge,
  type Graph,
  type Node,
  type NodeData,
} from "#gen/scenario/v1/graph_pb";

import { kindOf, KINDS, titleOf } from "./kinds";

export interface Point {
  x: number;
  y: number;
}

export const NODE_WIDTH = 240;
const ROW_HEIGHT = 160;

export const graphOf = (scenario?: { graph?: Graph }) => scenario?.graph ?? create(GraphSchema);
export const dataOf = (node?: Node) => node?.data ?? create(NodeDataSchema);
export const placeOf = ({ position }: Node): Point => ({
  x: position?.x ?? 0,
  y: position?.y ?? 0,
});

export const nodeOf = (graph: Graph, id?: string) => graph.nodes.find((node) => node.id === id);
export const triggerOf = (graph: Graph) => graph.nodes.find(({ type }) => type === "trigger");

export const outputOf = (graph: Graph, edge: Edge) =>
  edge.sourceHandle || (kindOf(nodeOf(graph, edge.source)).outputs[0] ?? "");

export const edgeFrom = (graph: Graph, source: string, output: string) =>
  graph.edges.find((edge) => edge.source === source && outputOf(graph, edge) === output);

export const hasInput = (node?: Node) => node !== undefined && node.type !== "trigger";

/** A graph that was saved through the API can have other edges too. */
export const drawableEdges = (graph: Graph) =>
  graph.edges.filter(
    (edge) =>
      kindOf(nodeOf(graph, edge.source)).outputs.includes(outputOf(graph, edge)) &&
      hasInput(nodeOf(graph, edge.target)),
  );

/** A node's title, with a number if others have the same. */
export function nameIn(graph: Graph, node?: Node) {
  const alike = graph.nodes.filter((other) => titleOf(other) === titleOf(node));
  return node && alike.length > 1 ? `${titleOf(node)} ${alike.indexOf(node) + 1}` : titleOf(node);
}

/** The events whose fields a node can read: the trigger's, and those received on the way to it. */
export function eventsAt(graph: Graph, id: string) {
  const before = new Set([id]);
  for (const target of before) {
    for (const edge of graph.edges) if (edge.target === target) before.add(edge.source);
  }
  const isReceived = (node: Node) => before.has(edgeFrom(graph, node.id, "received")?.target ?? "");
  return graph.nodes
    .filter((node) => node.type === "trigger" || isReceived(node))
    .map((node) => dataOf(node).event);
}

/** Under a node, or else under them all, and aside from any that is there. */
export function freePlace(graph: Graph, under?: Node): Point {
  const places = graph.nodes.map(placeOf);
  const above = under ? placeOf(under) : places.toSorted((a, b) => b.y - a.y)[0];
  const place = above ? { x: above.x, y: above.y + ROW_HEIGHT } : { x: 0, y: 0 };
  const covers = ({ x, y }: Point) =>
    Math.abs(x - place.x) < NODE_WIDTH && Math.abs(y - place.y) < ROW_HEIGHT;
  while (places.some(covers)) place.x += NODE_WIDTH + 40;
  return place;
}

const position = ({ x, y }: Point) =>
  create(PositionSchema, { x: Math.round(x), y: Math.round(y) });

/** Its id is never used again, since counts are kept by it. */
export const newNode = (type: string, at: Point) =>
  create(NodeSchema, {
    id: `${type}-${v4().slice(0, 8)}`,
    type,
    position: position(at),
    data: KINDS[type]?.initial ?? {},
  });

/** Drops the edges that cannot be drawn, which nobody could mend on the canvas. */
const tidy = (graph: Graph): Graph => ({ ...graph, edges: drawableEdges(graph) });

const patch = (graph: Graph, id: string, change: (node: Node) => Node) =>
  tidy({ ...graph, nodes: graph.nodes.map((node) => (node.id === id ? change(node) : node)) });

export const add = (graph: Graph, node: Node) => tidy({ ...graph, nodes: [...graph.nodes, node] });

export const move = (graph: Graph, id: string, to: Point) =>
  patch(graph, id, (node) => ({ ...node, position: position(to) }));

export const configure = (graph: Graph, id: string, settings: Partial<NodeData>) =>
  patch(graph, id, (node) => ({ ...node, data: { ...dataOf(node), ...settings } }));

export const remove = (graph: Graph, nodeIds: string[], edgeIds: string[] = []) =>
  tidy({
    ...graph,
    nodes: graph.nodes.filter(({ id }) => !nodeIds.includes(id)),
    edges: graph.edges.filter(({ id }) => !edgeIds.includes(id)),
  });

/** Replaces the edge from this output. With no target, the output leads nowhere. */
export function connect(graph: Graph, source: string, output: string, target: string) {
  const old = edgeFrom(graph, source, output);
  const id = old?.id ?? `${source}:${output}`;
  const edge = create(EdgeSchema, { id, source, sourceHandle: output, target });
  return tidy({ ...graph, edges: [...graph.edges.filter((other) => other !== old), edge] });
}
