import { Drawer, Group, Stack } from "@mantine/core";
import { useSearchParams } from "react-router";

import { memberWorkflow, WorkflowLink } from "../ui/links";
import { SpendSteps } from "./SpendSteps";

/** The spend that the page's address names. */
export function SpendDrawer({ customerId }: { customerId: string }) {
  const [parameters, setParameters] = useSearchParams();
  const redemptionId = parameters.get("spend");
  const close = () => setParameters({ id: customerId }, { preventScrollReset: true });
  return (
    <Drawer
      opened={redemptionId !== null}
      onClose={close}
      overlayProps={{ backgroundOpacity: 0.2 }}
      title="A spend, step by step"
      // It opens under the second half of a double click on the button that spends.
      closeOnClickOutside={false}
    >
      <Stack gap="xl" pt="xs">
        {redemptionId && <SpendSteps customerId={customerId} redemptionId={redemptionId} />}
        <Group>
          <WorkflowLink id={memberWorkflow(customerId)} />
        </Group>
      </Stack>
    </Drawer>
  );
}
