import { Autocomplete, type AutocompleteProps } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";

import { CustomerService } from "#gen/customer/v1/customer_pb";

import { useRead } from "../api/read";
import { nameOf } from "../members/customer";
import { Lines } from "../ui/Rows";

/** Takes a customer's id, and suggests those that match what has been typed. */
export function CustomerInput(props: AutocompleteProps) {
  const [query] = useDebouncedValue(props.value?.trim() ?? "", 150);
  const { data } = useRead(
    CustomerService.method.listCustomers,
    { query, pageSize: 6 },
    { everyMs: false, keepsPrevious: true },
  );
  const names = new Map(data?.customers.map((customer) => [customer.id, nameOf(customer)]));
  const chosen = names.get(props.value ?? "");
  return (
    <Autocomplete
      label="Customer"
      placeholder="An id, or search by name"
      description={chosen ?? "Choose a suggestion, or give the whole id."}
      required
      openOnFocus={false}
      data={[...names.keys()].filter((id) => id !== props.value)}
      filter={({ options }) => options}
      renderOption={({ option }) => <Lines under={option.value}>{names.get(option.value)}</Lines>}
      {...props}
    />
  );
}
