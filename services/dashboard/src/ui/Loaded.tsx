import { Code } from "@connectrpc/connect";
import { Alert, EmptyState, Skeleton, Stack } from "@mantine/core";
import { IconAlertTriangle, IconLock, IconPlugConnectedX, type Icon } from "@tabler/icons-react";
import type { ReactNode } from "react";

import type { Problem } from "../api/problem";
import type { Read } from "../api/read";
import { sentence, words } from "./format";

/** Shows what was read, or that it is loading, or why it could not be. */
export function Loaded<T>({ read, children }: { read: Read<T>; children: (data: T) => ReactNode }) {
  const { data, problem } = read;
  if (data === undefined) return problem ? <Failed problem={problem} /> : <Loading />;
  return (
    <>
      {problem && (
        <Alert color="yellow" icon={<IconPlugConnectedX />} title="This may be out of date" py="xs">
          {sentence(problem.message)} Trying again…
        </Alert>
      )}
      {children(data)}
    </>
  );
}

export function Loading() {
  return (
    <Stack role="status" aria-label="Loading" gap="sm" py="sm">
      {["100%", "85%", "60%"].map((width) => (
        <Skeleton key={width} height={22} width={width} />
      ))}
    </Stack>
  );
}

function Failed({ problem }: { problem: Problem }) {
  const message = sentence(problem.message);
  return (
    <div role="alert">
      {problem.code === Code.PermissionDenied ? (
        <Empty icon={IconLock} title="Your role cannot see this" about={message} />
      ) : problem.isPassing ? (
        <Empty
          icon={IconPlugConnectedX}
          color="red"
          title="This cannot be loaded now"
          about={`${message} It will appear by itself when the service is back.`}
        />
      ) : (
        <Empty icon={IconAlertTriangle} color="red" title="This cannot be shown" about={message} />
      )}
    </div>
  );
}

interface EmptyProps {
  icon: Icon;
  title: string;
  about?: string;
  color?: string;
  children?: ReactNode;
}

export function Empty({ icon: Icon, title, about, color = "gray", children }: EmptyProps) {
  return (
    <EmptyState
      variant="light"
      size="xs"
      color={color}
      icon={<Icon />}
      title={title}
      description={about}
      py="xl"
    >
      {children && <EmptyState.Actions>{children}</EmptyState.Actions>}
    </EmptyState>
  );
}

/** Why a write failed. */
export function Refused({ problem }: { problem?: Problem }) {
  if (!problem) return null;
  const { field = "", message } = problem;
  return (
    <Alert color={problem.isPassing ? "yellow" : "red"} icon={<IconAlertTriangle />}>
      {sentence(message.replace(field, words(field.split(".").at(-1))))}
      {problem.isPassing && " It may or may not have gone through. It is safe to try again."}
    </Alert>
  );
}
