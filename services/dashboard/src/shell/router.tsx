import { Button } from "@mantine/core";
import { IconAlertTriangle, IconMapOff } from "@tabler/icons-react";
import { createBrowserRouter, Link } from "react-router";

import { Empty, Loading } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { Shell } from "./Shell";
import { VIEWS } from "./views";

const notFound = (
  <Page title="Not found">
    <Empty icon={IconMapOff} title="There is no page at this address">
      <Button component={Link} to="/">
        Go to the overview
      </Button>
    </Empty>
  </Page>
);

// Also after an upgrade, when the files that this tab would load are gone.
const crashed = (
  <Page title="Something went wrong">
    <Empty icon={IconAlertTriangle} color="red" title="This view could not be shown">
      <Button onClick={() => location.reload()}>Load it again</Button>
    </Empty>
  </Page>
);

export const router = createBrowserRouter([
  {
    Component: Shell,
    children: [
      {
        errorElement: crashed,
        HydrateFallback: Loading,
        children: [...VIEWS.flatMap((view) => view.routes), { path: "*", element: notFound }],
      },
    ],
  },
]);
