import {
  ActionIcon,
  AppShell,
  Box,
  Burger,
  Button,
  Group,
  NavLink,
  useComputedColorScheme,
  useMantineColorScheme,
} from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { IconLogout, IconMoon, IconSun } from "@tabler/icons-react";
import { use, useEffect, useRef, type ReactNode } from "react";
import { Link, matchRoutes, Outlet, ScrollRestoration, useLocation } from "react-router";

import { AccessService } from "#gen/access/v1/access_pb";

import { Caller } from "../api/caller";
import { useRead } from "../api/read";
import { needsSignIn, signOut } from "../api/session";
import { FaultNotice } from "../chaos/FaultNotice";
import { words } from "../ui/format";
import { Loaded } from "../ui/Loaded";
import { Lines } from "../ui/Rows";
import { Brand } from "./Brand";
import { SignIn } from "./SignIn";
import { VIEWS } from "./views";

/** Finds out who the caller is, and then frames every view. */
export function Shell() {
  const isRefused = needsSignIn.useValue();
  const caller = useRead(
    AccessService.method.getCaller,
    {},
    { everyMs: false, enabled: !isRefused },
  );
  if (isRefused) return <SignIn />;
  return (
    <Caller value={caller.data}>
      <Frame>
        {/* Each view reports an outage for itself. */}
        {caller.data ? <Outlet /> : <Loaded read={caller}>{() => null}</Loaded>}
      </Frame>
    </Caller>
  );
}

function Frame({ children }: { children: ReactNode }) {
  const [isMenuOpen, menu] = useDisclosure();
  const { pathname } = useLocation();
  const main = useRef<HTMLElement>(null);
  const section = pathname.split("/")[1];
  const sectionBefore = useRef(section);
  // As after loading a page, the keyboard goes on from the top of the new view.
  useEffect(() => {
    if (sectionBefore.current !== section) main.current?.focus({ preventScroll: true });
    sectionBefore.current = section;
  }, [section]);

  return (
    <AppShell
      header={{ height: 56 }}
      navbar={{ width: 216, breakpoint: "sm", collapsed: { mobile: !isMenuOpen } }}
      padding={{ base: "sm", sm: "xl" }}
    >
      <AppShell.Header px="md">
        <Button
          className="skip-link"
          pos="absolute"
          top={10}
          style={{ zIndex: 1 }}
          onClick={() => main.current?.focus()}
        >
          Skip to the content
        </Button>
        <Group h="100%" gap="xs" wrap="nowrap">
          <Burger
            opened={isMenuOpen}
            onClick={menu.toggle}
            hiddenFrom="sm"
            size="sm"
            aria-label="Menu"
            aria-expanded={isMenuOpen}
          />
          <Brand />
          <Group ml="auto" gap="xs" wrap="nowrap">
            <FaultNotice />
            <ThemeSwitch />
          </Group>
        </Group>
      </AppShell.Header>
      <AppShell.Navbar p="sm" display={{ base: isMenuOpen ? "flex" : "none", sm: "flex" }}>
        <AppShell.Section grow>
          {VIEWS.map(({ label, icon: Icon, url, routes }) => (
            <NavLink
              key={url}
              component={Link}
              to={url}
              label={label}
              leftSection={<Icon size={18} />}
              aria-current={matchRoutes(routes, pathname) ? "page" : undefined}
              onClick={menu.close}
              mb={2}
            />
          ))}
        </AppShell.Section>
        <Account />
      </AppShell.Navbar>
      <AppShell.Main ref={main} tabIndex={-1}>
        <Box maw={1280} mx="auto">
          {children}
        </Box>
      </AppShell.Main>
      <ScrollRestoration />
    </AppShell>
  );
}

function ThemeSwitch() {
  const { setColorScheme } = useMantineColorScheme();
  const other = useComputedColorScheme() === "dark" ? "light" : "dark";
  return (
    <ActionIcon
      variant="default"
      size="lg"
      aria-label={`Use the ${other} theme`}
      onClick={() => setColorScheme(other)}
    >
      {other === "dark" ? <IconMoon size={18} /> : <IconSun size={18} />}
    </ActionIcon>
  );
}

function Account() {
  const caller = use(Caller);
  if (!caller?.caller) return null;
  return (
    <Group justify="space-between" wrap="nowrap" p="xs">
      <Lines under={words(caller.role)}>{caller.caller}</Lines>
      <ActionIcon
        variant="default"
        size="lg"
        aria-label="Sign out"
        title="Sign out"
        onClick={signOut}
      >
        <IconLogout size={18} />
      </ActionIcon>
    </Group>
  );
}
