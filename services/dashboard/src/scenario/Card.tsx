import { Badge, Text, ThemeIcon } from "@mantine/core";
import { Handle, Position, type Node as FlowNode, type NodeProps } from "@xyflow/react";

import type { Node } from "#gen/scenario/v1/graph_pb";
import type { NodeCounts, Step } from "#gen/scenario/v1/run_pb";

import { count, sentence } from "../ui/format";
import { dataOf, hasInput, NODE_WIDTH } from "./graph";
import { kindOf, titleOf } from "./kinds";

export type CardNode = FlowNode<{
  node: Node;
  problems: string[];
  counts?: NodeCounts;
  /** Those of the run on show, if there is one. */
  visits?: Step[];
}>;

/** A node on the canvas. */
export function Card({ data, isConnectable }: NodeProps<CardNode>) {
  const { node, problems, counts, visits } = data;
  const kind = kindOf(node);
  const faults = problems.map(sentence).join(" ");
  return (
    <div
      className="card"
      style={{ width: NODE_WIDTH }}
      data-faulty={faults ? true : undefined}
      data-visited={visits && visits.length > 0}
    >
      {hasInput(node) && (
        <Handle type="target" position={Position.Top} isConnectable={isConnectable} />
      )}
      {counts && (
        <div className="card-counts">
          <Badge variant="default">{count(counts.entered)} entered</Badge>
          {counts.live > 0n && <Badge variant="filled">{count(counts.live)} here</Badge>}
        </div>
      )}
      <div className="card-head">
        <ThemeIcon variant="light" color={kind.colour} size={30}>
          <kind.icon size={18} />
        </ThemeIcon>
        <div>
          <Text fz={15} lh={1.3} fw={600} truncate title={titleOf(node)}>
            {titleOf(node)}
          </Text>
          <Text fz={13} lh={1.3} c="dimmed" truncate>
            {kind.summary(dataOf(node))}
          </Text>
        </div>
      </div>
      {faults && (
        <Text size="xs" c="var(--mantine-color-error)" mx={10} mb={6} lineClamp={2} title={faults}>
          {faults}
        </Text>
      )}
      <div className="card-outputs">
        {kind.outputs.map((output) => (
          <div key={output} data-taken={visits?.some((step) => step.output === output)}>
            {output} {counts && <b>{count(counts.outputs[output] ?? 0)}</b>}
            <Handle
              type="source"
              id={output}
              position={Position.Bottom}
              isConnectable={isConnectable}
            />
          </div>
        ))}
      </div>
    </div>
  );
}
