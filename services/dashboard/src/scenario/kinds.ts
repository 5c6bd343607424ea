import type { MessageInitShape } from "@bufbuild/protobuf";
import {
  IconArrowsSplit,
  IconBell,
  IconBolt,
  IconClock,
  IconCoins,
  IconFlag,
  IconHourglass,
  IconMail,
  IconMessage,
  type Icon,
} from "@tabler/icons-react";

import type { Condition, Node, NodeData, NodeDataSchema } from "#gen/scenario/v1/graph_pb";

import { joined, points, SECONDS_IN, span } from "../ui/format";

/** A type of node. */
export interface Kind {
  name: string;
  about: string;
  icon: Icon;
  colour: string;
  outputs: string[];
  /** The settings of a new one. */
  initial?: MessageInitShape<typeof NodeDataSchema>;
  /** Its settings, in one line. */
  summary: (data: NodeData) => string;
}

export const secondsOf = (data: NodeData) => Number(data.duration?.seconds ?? 0);

const test = (it?: Condition) => (it?.field ? `${it.field} ${it.operator} ${it.value}` : "");

const A_DAY = { duration: { seconds: BigInt(SECONDS_IN.day) } };

const SEND = {
  about: "Sends a message, and waits to hear what became of it.",
  colour: "indigo",
  outputs: ["delivered", "failed", "timeout"],
  summary: ({ subject, body }: NodeData) => subject || body,
};

const END: Kind = {
  name: "End",
  about: "Ends the run, as does an output that leads nowhere.",
  icon: IconFlag,
  colour: "gray",
  outputs: [],
  summary: () => "",
};

/** By the contract's name for each, in the order of the palette. */
export const KINDS: Record<string, Kind> = {
  trigger: {
    name: "Trigger",
    about: "Starts a run when this happens to a customer.",
    icon: IconBolt,
    colour: "teal",
    outputs: ["next"],
    summary: (data) => joined(data.event, test(data.condition)),
  },
  send_email: { ...SEND, name: "Send Email", icon: IconMail },
  send_push: { ...SEND, name: "Send Push", icon: IconBell },
  send_sms: { ...SEND, name: "Send SMS", icon: IconMessage },
  wait_event: {
    name: "Wait for Event",
    about: "Waits until this happens to the customer, or the time is up.",
    icon: IconHourglass,
    colour: "yellow",
    outputs: ["received", "timeout"],
    initial: A_DAY,
    summary: (data) => joined(data.event, span(secondsOf(data))),
  },
  delay: {
    name: "Delay",
    about: "Waits for a fixed time.",
    icon: IconClock,
    colour: "yellow",
    outputs: ["next"],
    initial: A_DAY,
    summary: (data) => span(secondsOf(data)),
  },
  condition: {
    name: "Condition",
    about: "Tests a field of the event or of the member.",
    icon: IconArrowsSplit,
    colour: "violet",
    outputs: ["true", "false"],
    summary: (data) => test(data.condition),
  },
  award_points: {
    name: "Award Points",
    about: "Adds points to the member's balance.",
    icon: IconCoins,
    colour: "cyan",
    outputs: ["awarded", "failed"],
    initial: { points: 50n },
    summary: (data) => points(data.points),
  },
  end: END,
};

export const kindOf = (node?: Node) => KINDS[node?.type ?? ""] ?? END;

export const titleOf = (node?: Node) => node?.data?.label || kindOf(node).name;
