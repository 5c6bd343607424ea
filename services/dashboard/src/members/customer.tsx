import { Checkbox, NativeSelect, TextInput } from "@mantine/core";
import type { UseFormReturnType } from "@mantine/form";
import { notifications } from "@mantine/notifications";
import { IconPencil, IconPlus, IconTrash } from "@tabler/icons-react";
import { useNavigate } from "react-router";

import { CustomerService, type Customer } from "#gen/customer/v1/customer_pb";

import { customers, loyalty } from "../api/client";
import { once } from "../api/intent";
import { problemOf } from "../api/problem";
import { Action } from "../ui/Action";
import { memberUrl } from "../ui/links";

export const nameOf = (customer: Customer) => customer.name || customer.id;

const CONSENT = { "Not asked": undefined, Agreed: true, Declined: false };

const contactOf = (customer?: Customer) => ({
  name: customer?.name ?? "",
  email: customer?.email ?? "",
  phone: customer?.phone ?? "",
  consent: Object.entries(CONSENT).find(([, value]) => value === customer?.marketingConsent)?.[0],
});
type Contact = ReturnType<typeof contactOf>;

const requestOf = ({ name, email, phone, consent }: Contact) => ({
  name: name.trim(),
  email: email.trim(),
  phone: phone.trim(),
  marketingConsent: CONSENT[consent as keyof typeof CONSENT],
});

function ContactInputs<V extends Contact>({ form }: { form: UseFormReturnType<V> }) {
  return (
    <>
      <TextInput label="Name" data-autofocus {...form.getInputProps("name")} />
      <TextInput label="Email" inputMode="email" {...form.getInputProps("email")} />
      <TextInput
        label="Phone"
        type="tel"
        description="An email, a phone or both."
        {...form.getInputProps("phone")}
      />
      <NativeSelect
        label="Marketing"
        data={Object.keys(CONSENT)}
        {...form.getInputProps("consent")}
      />
    </>
  );
}

export function CreateCustomer() {
  const navigate = useNavigate();
  return (
    <Action
      method={CustomerService.method.createCustomer}
      label="New member"
      icon={IconPlus}
      button={{ variant: "filled" }}
      title="New member"
      confirm="Create"
      initial={{ ...contactOf(), customerId: "", enrols: true }}
      run={async (values) => {
        const request = requestOf(values);
        const customerId = await once(["create", request, values.customerId], async (id) => {
          const customerId = values.customerId.trim() || id;
          await customers.createCustomer({ ...request, customerId });
          return customerId;
        });
        // The customer exists either way, and their page has a button to enrol.
        if (values.enrols) {
          await loyalty.enroll({ customerId }).catch((error) => {
            const message = `Created, but enrolling failed: ${problemOf(error).message}`;
            notifications.show({ color: "yellow", message });
          });
        }
        await navigate(memberUrl(customerId));
      }}
    >
      {(form) => (
        <>
          <ContactInputs form={form} />
          <TextInput
            label="Customer id"
            description="Your own, with no personal data in it. Leave it empty to have one made."
            {...form.getInputProps("customerId")}
          />
          <Checkbox
            label="Enrol in the programme now"
            {...form.getInputProps("enrols", { type: "checkbox" })}
          />
        </>
      )}
    </Action>
  );
}

export function EditCustomer({ customer }: { customer: Customer }) {
  return (
    <Action
      method={CustomerService.method.updateCustomer}
      label="Edit"
      icon={IconPencil}
      title="Edit details"
      confirm="Save"
      // The etag is that of what the form shows, so that a colleague's change is never overwritten.
      initial={{ ...contactOf(customer), etag: customer.etag }}
      run={async (values) => {
        await customers.updateCustomer({
          customer: { id: customer.id, etag: values.etag, ...requestOf(values) },
          updateMask: { paths: ["*"] },
        });
        return "Details saved";
      }}
    >
      {(form) => <ContactInputs form={form} />}
    </Action>
  );
}

export function EraseCustomer({ customer }: { customer: Customer }) {
  const navigate = useNavigate();
  return (
    <Action
      method={CustomerService.method.deleteCustomer}
      label="Erase"
      icon={IconTrash}
      title={`Erase ${nameOf(customer)}?`}
      about="This removes their details and emails, ends the membership and forfeits its points. It cannot be undone."
      confirm="Erase for ever"
      isDangerous
      run={async () => {
        const { complete } = await customers.deleteCustomer({ customerId: customer.id });
        await navigate("/members");
        return complete
          ? "Erased"
          : "Erased. A service that is down will do its part when it is back.";
      }}
    />
  );
}
