import { Grid, Paper, SimpleGrid } from "@mantine/core";
import { IconBoltOff, IconRestore } from "@tabler/icons-react";

import { ChaosService } from "#gen/chaos/v1/chaos_pb";

import { useAction } from "../api/action";
import { chaos } from "../api/client";
import { useRead } from "../api/read";
import { PermittedButton } from "../ui/Action";
import { Empty, Loaded, Refused } from "../ui/Loaded";
import { Page, Panel } from "../ui/Page";
import { Experiments } from "./Experiments";
import { MeshMap } from "./MeshMap";
import { ServiceCard } from "./ServiceCard";

const { listServices, getTraffic, reset } = ChaosService.method;
const EACH_SECOND = { everyMs: 1_000 };

export function Chaos() {
  const read = useRead(listServices, {}, EACH_SECOND);
  const traffic = useRead(getTraffic, {}, { ...EACH_SECOND, enabled: read.data !== undefined });
  const { run, isBusy, problem } = useAction();
  const healAll = async () => {
    await chaos.reset({});
    return "Every fault is cleared";
  };
  const resetButton = read.data && (
    <PermittedButton
      method={reset}
      icon={IconRestore}
      loading={isBusy}
      onClick={() => run(healAll)}
    >
      Reset all
    </PermittedButton>
  );
  return (
    <Page
      title="Chaos"
      about="Break a service, and see that no point is lost or minted."
      actions={resetButton}
    >
      <Refused problem={problem} />
      {read.problem?.reason === "NO_SUCH_METHOD" ? (
        <Paper withBorder>
          <Empty
            icon={IconBoltOff}
            title="Chaos is not enabled here"
            about="The setting chaos.enabled turns it on."
          />
        </Paper>
      ) : (
        <Loaded read={read}>
          {({ services: states }) => {
            const services = states.map((state) => ({
              ...state,
              traffic: traffic.data?.services.find(({ service }) => service === state.service),
            }));
            return (
              <>
                <Grid>
                  <Grid.Col span={{ base: 12, lg: 5 }}>
                    <Panel title="The mesh" about="Who calls whom, each through its own sidecar.">
                      <MeshMap services={services} />
                    </Panel>
                  </Grid.Col>
                  <Grid.Col span={{ base: 12, lg: 7 }}>
                    <SimpleGrid cols={{ base: 1, xs: 2 }}>
                      {services.map((service) => (
                        <ServiceCard key={service.service} {...service} />
                      ))}
                    </SimpleGrid>
                  </Grid.Col>
                </Grid>
                <Experiments />
              </>
            );
          }}
        </Loaded>
      )}
    </Page>
  );
}
