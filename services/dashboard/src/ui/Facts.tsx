import { Table } from "@mantine/core";

/** Settings, each beside its name. */
export function Facts({ facts }: { facts: Record<string, string | undefined> }) {
  return (
    <Table>
      <Table.Tbody>
        {Object.entries(facts).map(([name, value]) => (
          <Table.Tr key={name}>
            <Table.Td c="dimmed">{name}</Table.Td>
            <Table.Td ta="right" fw={500}>
              {value}
            </Table.Td>
          </Table.Tr>
        ))}
      </Table.Tbody>
    </Table>
  );
}
