import type { DescMethod } from "@bufbuild/protobuf";
import { Button, Group, Modal, Stack, Text, Tooltip, type ButtonProps } from "@mantine/core";
import { useForm, type UseFormReturnType } from "@mantine/form";
import { useDisclosure } from "@mantine/hooks";
import { IconLock, type Icon } from "@tabler/icons-react";
import { useRef, type MouseEvent, type ReactNode } from "react";

import { useAction } from "../api/action";
import { useRoleNeeded } from "../api/caller";
import { problemOf } from "../api/problem";
import { sentence } from "./format";
import { Refused } from "./Loaded";

/** The second half of a double click, which may land on a dialog that the first half opened. */
const isRepeat = (event: MouseEvent) => event.detail > 1;

interface PermittedProps extends ButtonProps {
  method: DescMethod;
  icon?: Icon;
  type?: "submit";
  onClick?: () => void;
  "aria-label"?: string;
}

/** A button which, if the caller may not call `method`, is locked and says what role it needs. */
export function PermittedButton({ method, icon, onClick, ...button }: PermittedProps) {
  const role = useRoleNeeded()(method);
  const Icon = role ? IconLock : icon;
  return (
    <Tooltip label={`Needs the ${role} role`} disabled={!role}>
      <Button
        variant="default"
        leftSection={Icon && <Icon size={16} />}
        // Not `disabled`, which would keep the keyboard from the explanation.
        aria-disabled={role ? true : undefined}
        data-disabled={role || button.disabled ? true : undefined}
        onClick={(event) => (role || isRepeat(event) ? event.preventDefault() : onClick?.())}
        {...button}
      />
    </Tooltip>
  );
}

interface InlineFormProps {
  method: DescMethod;
  icon: Icon;
  confirm: string;
  run: () => Promise<string | void>;
  children: ReactNode;
}

/** A form that stays on the page, to be sent again and again. */
export function InlineForm({ confirm, run, children, ...button }: InlineFormProps) {
  const action = useAction();
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        action.run(run);
      }}
    >
      <Stack gap="sm">
        {children}
        <Refused problem={action.problem} />
        <PermittedButton type="submit" variant="filled" loading={action.isBusy} {...button}>
          {confirm}
        </PermittedButton>
      </Stack>
    </form>
  );
}

type Values = Record<string, unknown>;

interface FormProps<V extends Values> {
  about?: string;
  /** Read when the dialog opens. */
  initial?: V;
  /** What the button that sends it says. */
  confirm: string;
  isDangerous?: boolean;
  /** Does the write, and returns what to announce. */
  run: (values: V) => Promise<string | void>;
  children?: (form: UseFormReturnType<V>) => ReactNode;
}

interface ActionProps<V extends Values> extends FormProps<V> {
  method: DescMethod;
  label: string;
  title: string;
  icon?: Icon;
  button?: ButtonProps & { "aria-label"?: string };
}

/** For a button in a table's row, which names that row to a screen reader. */
export const inRow = (name: string) => ({ size: "compact-sm", fz: "xs", "aria-label": name });

/** A button that opens a dialog, in which the user fills in and sends one write. */
export function Action<V extends Values>(props: ActionProps<V>) {
  const { method, label, title, icon, button, ...form } = props;
  const [isOpen, { open, close }] = useDisclosure();
  return (
    <>
      <PermittedButton method={method} icon={icon} onClick={open} {...button}>
        {label}
      </PermittedButton>
      {/* The second half of a double click would land outside it. */}
      <Modal opened={isOpen} onClose={close} title={title} closeOnClickOutside={false}>
        <Form {...form} close={close} />
      </Modal>
    </>
  );
}

function Form<V extends Values>(props: FormProps<V> & { close: () => void }) {
  const form = useForm<V>({ initialValues: props.initial });
  const action = useAction();
  // The form can still be sent while the dialog fades away.
  const isDone = useRef(false);

  const send = async () => {
    if (isDone.current) return;
    form.clearErrors();
    try {
      const message = await props.run(form.getValues());
      isDone.current = true;
      props.close();
      return message;
    } catch (error) {
      const { field = "", message } = problemOf(error);
      const name = namesOf(field).find((name) => form.getInputNode(name));
      if (!name) throw error;
      form.setFieldError(name, sentence(message.replace(`${field}: `, "")));
      form.getInputNode(name)?.focus();
    }
  };
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        action.run(send);
      }}
    >
      <Stack>
        {props.about && <Text size="sm">{props.about}</Text>}
        {props.children?.(form)}
        <Refused problem={action.problem} />
        <Group justify="flex-end" gap="xs">
          <Button variant="default" onClick={props.close}>
            Cancel
          </Button>
          <Button
            type="submit"
            onClick={(event) => isRepeat(event) && event.preventDefault()}
            color={props.isDangerous ? "red.9" : undefined}
            loading={action.isBusy}
          >
            {props.confirm}
          </Button>
        </Group>
      </Stack>
    </form>
  );
}

/** What a form may call "programme.tiers[1].max_points": "tiers.1.maxPoints", or any end of that. */
function namesOf(field: string) {
  const steps = field
    .replace(/_(.)/g, (_, letter: string) => letter.toUpperCase())
    .split(/[.[\]]+/);
  return steps.map((_, from) => steps.slice(from).join("."));
}
