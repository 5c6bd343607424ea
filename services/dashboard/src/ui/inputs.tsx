import { TextInput, type TextInputProps } from "@mantine/core";
import { use } from "react";

import { Caller } from "../api/caller";

/** Digits stay text until they are a BigInt, so that no number is ever rounded. */
export function WholeInput({ digits = 15, ...props }: TextInputProps & { digits?: number }) {
  return (
    <TextInput inputMode="numeric" pattern={`\\d{1,${digits}}`} title="A whole number" {...props} />
  );
}

/** The service checks it, and says what is wrong. */
export function DecimalInput(props: TextInputProps) {
  return <TextInput inputMode="decimal" {...props} />;
}

/** Asks who is acting, where the gateway cannot tell. */
export function ActorInput(props: TextInputProps) {
  if (use(Caller)?.caller) return null;
  return <TextInput label="Your name" required autoComplete="name" {...props} />;
}
