import { Stack, Tabs } from "@mantine/core";
import type { ComponentType } from "react";
import { Navigate, useNavigate, useParams } from "react-router";

import { words } from "./format";

/** A view's tabs, each at an address of its own under `path`. */
export function Sections({ path, tabs }: { path: string; tabs: Record<string, ComponentType> }) {
  const names = Object.keys(tabs);
  const { tab = names[0] ?? "" } = useParams();
  const navigate = useNavigate();
  if (!names.includes(tab)) return <Navigate to={path} replace />;
  return (
    <Tabs value={tab} onChange={(tab) => void navigate(`${path}/${tab}`)} keepMounted={false}>
      <Tabs.List mb="lg">
        {names.map((name) => (
          <Tabs.Tab key={name} value={name}>
            {words(name)}
          </Tabs.Tab>
        ))}
      </Tabs.List>
      {Object.entries(tabs).map(([name, Content]) => (
        <Tabs.Panel key={name} value={name}>
          <Stack>
            <Content />
          </Stack>
        </Tabs.Panel>
      ))}
    </Tabs>
  );
}
