import {
  IconAdjustments,
  IconApi,
  IconBolt,
  IconLayoutDashboard,
  IconMail,
  IconRoute,
  IconUsers,
  type Icon,
} from "@tabler/icons-react";
import type { RouteObject } from "react-router";

import { Mailbox } from "../mailbox/Mailbox";
import { Member } from "../member/Member";
import { Members } from "../members/Members";
import { Programme } from "../programme/Programme";
import { Reference } from "../reference/Reference";
import { Scenarios } from "../scenarios/Scenarios";

interface View {
  label: string;
  icon: Icon;
  /** Where its link in the navigation leads. */
  url: string;
  routes: RouteObject[];
}

/** In the order of the navigation. A view with a large library of its own is loaded on demand. */
export const VIEWS: View[] = [
  {
    label: "Overview",
    icon: IconLayoutDashboard,
    url: "/",
    routes: [
      {
        path: "/",
        lazy: { Component: async () => (await import("../overview/Overview")).Overview },
      },
    ],
  },
  {
    label: "Members",
    icon: IconUsers,
    url: "/members",
    routes: [
      { path: "/members", Component: Members },
      { path: "/member", Component: Member },
    ],
  },
  {
    label: "Programme",
    icon: IconAdjustments,
    url: "/programme",
    routes: [{ path: "/programme/:tab?", Component: Programme }],
  },
  {
    label: "Scenarios",
    icon: IconRoute,
    url: "/scenarios",
    routes: [
      { path: "/scenarios/:tab?", Component: Scenarios },
      {
        path: "/scenario/:id",
        lazy: { Component: async () => (await import("../scenario/Scenario")).Scenario },
      },
    ],
  },
  {
    label: "Mailbox",
    icon: IconMail,
    url: "/mailbox",
    routes: [{ path: "/mailbox", Component: Mailbox }],
  },
  {
    label: "Chaos",
    icon: IconBolt,
    url: "/chaos",
    routes: [
      { path: "/chaos", lazy: { Component: async () => (await import("../chaos/Chaos")).Chaos } },
    ],
  },
  {
    label: "API",
    icon: IconApi,
    // The REST routes have /api.
    url: "/reference",
    routes: [{ path: "/reference", Component: Reference }],
  },
];
