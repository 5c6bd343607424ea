import { Alert, Button, Center, Code, Paper, PasswordInput, Stack, Text } from "@mantine/core";
import { useInputState } from "@mantine/hooks";

import { useAction } from "../api/action";
import { access } from "../api/client";
import { savedSecret, signIn } from "../api/session";
import { sentence } from "../ui/format";
import { Page } from "../ui/Page";
import { Brand } from "./Brand";

export function SignIn() {
  const [typed, setTyped] = useInputState("");
  const { run, isBusy, problem } = useAction();
  const check = async () => {
    const secret = typed.trim();
    const headers = { authorization: `Bearer ${secret}` };
    await access.getCaller({}, { headers });
    signIn(secret);
  };
  return (
    <Center component="main" mih="100dvh" p="md">
      <Stack w={400} maw="100%" gap="lg">
        <Center>
          <Brand />
        </Center>
        <Paper
          component="form"
          withBorder
          p="xl"
          shadow="sm"
          onSubmit={(event) => {
            event.preventDefault();
            run(check);
          }}
        >
          <Page title="Sign in" about="Your key is kept until you close this tab.">
            {savedSecret() && (
              <Alert color="yellow">Your key or token is no longer accepted.</Alert>
            )}
            <PasswordInput
              label="API key or token"
              required
              autoFocus
              autoComplete="current-password"
              pattern="\s*[!-~]+\s*"
              title="A key or a token has no spaces or accents"
              value={typed}
              onChange={setTyped}
              error={problem && sentence(problem.message)}
              errorProps={{ role: "alert" }}
            />
            <Button type="submit" loading={isBusy}>
              Sign in
            </Button>
          </Page>
        </Paper>
        <Text size="xs" c="dimmed" ta="center">
          An operator makes keys with <Code>loyalty key create</Code>
        </Text>
      </Stack>
    </Center>
  );
}
