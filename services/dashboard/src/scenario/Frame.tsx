import { Alert, Badge, Button, Group, Modal, Text } from "@mantine/core";
import { useHotkeys, useWindowEvent } from "@mantine/hooks";
import {
  IconDeviceFloppy,
  IconGitCompare,
  IconPlayerPause,
  IconPlayerPlay,
  IconTrash,
} from "@tabler/icons-react";
import type { ReactNode } from "react";
import { useBlocker, useNavigate } from "react-router";

import { ScenarioState } from "#gen/scenario/v1/graph_pb";
import { ScenarioService } from "#gen/scenario/v1/scenario_pb";

import { useAction } from "../api/action";
import { scenarios } from "../api/client";
import { problemOf } from "../api/problem";
import { ScenarioBadges } from "../scenarios/names";
import { Action, PermittedButton } from "../ui/Action";
import { joined } from "../ui/format";
import { Refused } from "../ui/Loaded";
import { Page } from "../ui/Page";
import type { Draft } from "./draft";
import { explained } from "./refusals";

const { saveScenario, activateScenario, pauseScenario, deleteScenario } = ScenarioService.method;

/** The state of a navigation that needs no asking. */
const DELETED = "deleted";

/** What surrounds the canvas: the scenario's state, and what can be done to it as a whole. */
export function Frame(props: { draft: Draft; runs?: string; children: ReactNode }) {
  const { draft, runs, children } = props;
  const { stored, isDirty } = draft;
  const { run, isBusy, problem, dismiss } = useAction();
  const save = () =>
    run(async () => {
      await explained(() => draft.save());
    });
  const pause = async () => {
    await scenarios.pauseScenario({ scenarioId: stored.id });
    return "Paused. Runs that have begun go on";
  };
  useHotkeys([["mod+S", save]], []);
  return (
    <Page
      title={draft.name || stored.name}
      about={
        <Group gap={6} role="status" aria-label="State">
          <ScenarioBadges scenario={stored} />
          <Badge color={isDirty ? "yellow" : "gray"}>{isDirty ? "Unsaved changes" : "Saved"}</Badge>
          <span aria-live="off">
            {stored.version > 0 && joined(`Version ${stored.version}`, runs)}
          </span>
        </Group>
      }
      actions={
        <>
          {stored.state === ScenarioState.ACTIVE ? (
            <PermittedButton
              method={pauseScenario}
              icon={IconPlayerPause}
              onClick={() => run(pause)}
            >
              Pause
            </PermittedButton>
          ) : (
            <Delete draft={draft} />
          )}
          <PermittedButton
            method={saveScenario}
            icon={IconDeviceFloppy}
            loading={isBusy}
            onClick={save}
          >
            Save
          </PermittedButton>
          <Activate draft={draft} />
        </>
      }
    >
      <Refused problem={problem} />
      {draft.isInConflict && <Conflict draft={draft} onSettled={dismiss} />}
      {draft.isDeleted && (
        <Alert color="yellow" title="This scenario has been deleted">
          Saving creates it again, as a draft.
        </Alert>
      )}
      {children}
      <LeaveGuard isDirty={isDirty} />
    </Page>
  );
}

function Activate({ draft }: { draft: Draft }) {
  const { id: scenarioId, state, version, hasChanges } = draft.stored;
  const isActive = state === ScenarioState.ACTIVE;
  const activate = async () => {
    const reply = await scenarios.activateScenario({ scenarioId, etag: await draft.save() });
    draft.wrote(reply);
    return `Version ${reply.scenario?.version} is active`;
  };
  return (
    <Action
      method={activateScenario}
      label="Activate"
      icon={IconPlayerPlay}
      button={{ variant: "filled", disabled: isActive && !hasChanges && !draft.isDirty }}
      title="Activate this scenario?"
      about={
        "The flow is saved as it is on the canvas, and from now on customers enter it and get its messages." +
        (version > 0 ? " Runs that have begun stay on their own version." : "")
      }
      confirm="Activate"
      run={() => explained(activate)}
    />
  );
}

function Delete({ draft: { stored } }: { draft: Draft }) {
  const navigate = useNavigate();
  return (
    <Action
      method={deleteScenario}
      label="Delete"
      icon={IconTrash}
      title={`Delete ${stored.name}?`}
      about="Its flow and its counts go, and cannot be brought back."
      confirm="Delete"
      isDangerous
      run={async () => {
        await scenarios.deleteScenario({ scenarioId: stored.id }).catch((error: unknown) => {
          // As after a lost reply.
          if (problemOf(error).reason !== "SCENARIO_NOT_FOUND") throw error;
        });
        await navigate("/scenarios", { state: DELETED });
        return "Scenario deleted";
      }}
    />
  );
}

function Conflict({ draft, onSettled }: { draft: Draft; onSettled: () => void }) {
  const settle = (choice: () => void) => {
    choice();
    onSettled();
  };
  return (
    <Alert color="yellow" icon={<IconGitCompare />} title="Someone else has saved this scenario">
      Your changes began before theirs, so saving would lose theirs. If you take theirs, Undo brings
      yours back. If you keep yours, your next save replaces theirs.
      <Group gap="xs" mt="xs">
        <Button variant="default" size="xs" onClick={() => settle(draft.takeTheirs)}>
          Take theirs
        </Button>
        <Button variant="default" size="xs" onClick={() => settle(draft.keepMine)}>
          Keep mine
        </Button>
      </Group>
    </Alert>
  );
}

function LeaveGuard({ isDirty }: { isDirty: boolean }) {
  const blocker = useBlocker(
    ({ currentLocation: from, nextLocation: to }) =>
      isDirty && from.pathname !== to.pathname && to.state !== DELETED,
  );
  useWindowEvent("beforeunload", (event) => {
    if (isDirty) event.preventDefault();
  });
  const stay = () => blocker.reset?.();
  return (
    <Modal
      opened={blocker.state === "blocked"}
      onClose={stay}
      title="Leave without saving?"
      closeOnClickOutside={false}
    >
      <Text size="sm">Your changes to this scenario would be lost.</Text>
      <Group justify="flex-end" gap="xs" mt="md">
        <Button variant="default" data-autofocus onClick={stay}>
          Stay
        </Button>
        <Button color="red.9" onClick={() => blocker.proceed?.()}>
          Leave
        </Button>
      </Group>
    </Modal>
  );
}
