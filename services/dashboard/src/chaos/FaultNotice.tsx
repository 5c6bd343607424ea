import { Button } from "@mantine/core";
import { IconBolt } from "@tabler/icons-react";
import { Link } from "react-router";

import { ChaosService } from "#gen/chaos/v1/chaos_pb";

import { useRoleNeeded } from "../api/caller";
import { useRead } from "../api/read";
import { plural } from "../ui/format";

const { listServices } = ChaosService.method;

/** A fault lasts until it is changed, so every view shows that there is one. */
export function FaultNotice() {
  const enabled = !useRoleNeeded()(listServices);
  // With no answer at all, as where chaos is not enabled, it does not ask again.
  const { data } = useRead(
    listServices,
    {},
    { enabled, everyMs: (data) => (data ? 5_000 : false) },
  );
  const faults = data?.services.filter(({ state }) => state !== "on") ?? [];
  if (faults.length === 0) return null;
  return (
    <Button
      component={Link}
      to="/chaos"
      variant="light"
      color="yellow"
      size="compact-sm"
      leftSection={<IconBolt size={14} />}
    >
      {plural(faults.length, "fault")}
    </Button>
  );
}
