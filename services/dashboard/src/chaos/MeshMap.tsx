import { Badge, Box, Paper, Text } from "@mantine/core";
import type { ReactNode } from "react";

import { count, words } from "../ui/format";
import { conditionOf, sum, type Service } from "./service";

interface Point {
  x: number;
  y: number;
}

/** Around a ring, in per cent of the map, so that no line passes through a third node. */
function placeOf(at: number, of: number): Point {
  const angle = (2 * Math.PI * at) / of;
  return { x: 50 - 35 * Math.sin(angle), y: 52 - 44 * Math.cos(angle) };
}

export function MeshMap({ services }: { services: Service[] }) {
  const gateway = placeOf(0, services.length + 1);
  const nodes = services.map((service, at) => ({
    ...service,
    ...placeOf(at + 1, services.length + 1),
  }));
  return (
    <Box pos="relative" mih={340} flex={1}>
      <svg width="100%" height="100%" style={{ position: "absolute" }} aria-hidden>
        <marker
          id="arrow"
          viewBox="0 0 8 8"
          refX="4"
          refY="4"
          markerWidth="6"
          markerHeight="6"
          orient="auto"
        >
          <path d="M0 0 8 4 0 8z" fill="context-stroke" />
        </marker>
        {nodes.flatMap((to) => {
          const callers = nodes.filter(({ traffic }) => traffic?.callees.includes(to.service));
          return [gateway, ...callers].map((from, at) => (
            <Edge key={`${to.service} ${at}`} from={from} to={to} />
          ));
        })}
      </svg>
      <div role="list" aria-label="Services">
        <Node at={gateway} name="Gateway">
          Envoy
        </Node>
        {nodes.map((node) => {
          const { label, colour } = conditionOf(node);
          return (
            <Node key={node.service} at={node} name={words(node.service)} colour={colour}>
              <Badge color={colour} my={2}>
                {label}
              </Badge>
              <div>{node.traffic && `${count(sum(node.traffic.calls))} calls/min`}</div>
            </Node>
          );
        })}
      </div>
    </Box>
  );
}

function Edge({ from, to }: { from: Point; to: Point & Service }) {
  const { colour } = conditionOf(to);
  const isBroken = colour !== "teal";
  const upTo = (share: number) => ({
    x1: `${from.x}%`,
    y1: `${from.y}%`,
    x2: `${from.x + (to.x - from.x) * share}%`,
    y2: `${from.y + (to.y - from.y) * share}%`,
  });
  return (
    <g stroke={`var(--mantine-color-${isBroken ? colour : "gray"}-6)`} strokeWidth={1.25}>
      <line {...upTo(1)} strokeDasharray={isBroken ? "5 4" : undefined} />
      <line {...upTo(0.54)} strokeDasharray="0 9999" markerEnd="url(#arrow)" />
    </g>
  );
}

function Node(props: { at: Point; name: string; colour?: string; children: ReactNode }) {
  const { at, name, colour = "indigo", children } = props;
  return (
    <Paper
      role="listitem"
      pos="absolute"
      left={`${at.x}%`}
      top={`${at.y}%`}
      w={108}
      py={6}
      ta="center"
      shadow="xs"
      bd={`1.5px solid ${colour}.6`}
      style={{ translate: "-50% -50%" }}
    >
      <Text size="sm" fw={600}>
        {name}
      </Text>
      <Text component="div" size="xs" c="dimmed">
        {children}
      </Text>
    </Paper>
  );
}
