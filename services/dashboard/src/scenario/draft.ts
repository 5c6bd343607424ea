import { equals, fromJsonString, toJsonString } from "@bufbuild/protobuf";
import { timestampMs } from "@bufbuild/protobuf/wkt";
import { useDebouncedValue } from "@mantine/hooks";
import { useEffect, useMemo, useState } from "react";

import { GraphSchema, ScenarioSchema, type Graph, type Scenario } from "#gen/scenario/v1/graph_pb";
import { ScenarioService } from "#gen/scenario/v1/scenario_pb";

import { useRoleNeeded } from "../api/caller";
import { scenarios } from "../api/client";
import { useLoad } from "../api/read";
import { needsSignIn } from "../api/session";
import { graphOf } from "./graph";
import { useHistory } from "./history";

const { saveScenario, validateGraph } = ScenarioService.method;

type Content = Pick<Scenario, "name" | "graph">;

const isSame = (a: Content, b: Content) =>
  a.name === b.name && equals(GraphSchema, graphOf(a), graphOf(b));

const ageOf = ({ updatedAt }: Scenario) => (updatedAt ? timestampMs(updatedAt) : 0);

export type Draft = ReturnType<typeof useDraft>;

/** The user's edits of a scenario, and how they stand to `latest`, which the service has. */
export function useDraft(latest: Scenario, isDeleted: boolean) {
  // Signing in again loads the page afresh, which the edits outlast in sessionStorage.
  const key = `draft:${latest.id}`;
  const [kept] = useState(() => {
    const texts = JSON.parse(sessionStorage.getItem(key) ?? "[]") as string[];
    return texts.map((text) => fromJsonString(ScenarioSchema, text));
  });
  // What the edits began from. A save replaces only this.
  const [base, setBase] = useState(kept[0] ?? latest);
  const { present, change, reset, ...history } = useHistory<Content>(kept[1] ?? latest);
  const isDirty = !isSame(present, base);
  useEffect(() => {
    sessionStorage.removeItem(key);
    return () => {
      if (!isDirty || !needsSignIn.get()) return;
      const both = [base, { ...base, name: present.name, graph: present.graph }];
      const texts = both.map((scenario) => toJsonString(ScenarioSchema, scenario));
      sessionStorage.setItem(key, JSON.stringify(texts));
    };
  }, [key, base, present, isDirty]);

  // A read that began before our own save can end after it.
  const isNews = latest.etag !== base.etag && ageOf(latest) > ageOf(base);
  const isRival = isNews && !isSame(latest, base) && !isSame(latest, present);
  const isInConflict = isRival && (isDirty || history.canRedo);
  if (isNews && !isInConflict) {
    setBase(latest);
    if (isRival) reset(latest);
  }

  const graph = useMemo(() => graphOf(present), [present]);
  return {
    ...history,
    name: present.name,
    graph,
    stored: isNews ? latest : base,
    isDirty,
    isInConflict,
    isDeleted,
    mayEdit: !useRoleNeeded()(saveScenario),
    rename: (name: string) => change((now) => ({ ...now, name }), "name"),
    edit: (edit: (graph: Graph) => Graph, gesture?: string) =>
      change((now) => ({ ...now, graph: edit(graphOf(now)) }), gesture),
    takeTheirs: () => change(() => latest),
    keepMine: () => setBase(latest),
    /** Takes the reply to a write, whose etag the next one needs. */
    wrote: ({ scenario }: { scenario?: Scenario }) => scenario && setBase(scenario),
    /** Returns the etag of what is on the canvas. */
    async save() {
      if (!isDirty && !isDeleted) return base.etag;
      history.endGesture();
      const { scenario = base } = await scenarios.saveScenario({
        scenario: { id: base.id, name: present.name, graph, etag: isDeleted ? "" : base.etag },
      });
      setBase(scenario);
      return scenario.etag;
    },
  };
}

/** What would stop the graph's activation, as the service judges it a moment after each edit. */
export function useProblems(edited: Graph) {
  const [graph] = useDebouncedValue(edited, 250);
  const key = useMemo(() => toJsonString(GraphSchema, graph), [graph]);
  return useLoad(
    ["problems", key],
    async (signal) => (await scenarios.validateGraph({ graph }, { signal })).problems,
    { everyMs: "once", keepsPrevious: true, enabled: !useRoleNeeded()(validateGraph) },
  );
}
