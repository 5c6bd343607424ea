import type { MessageInitShape } from "@bufbuild/protobuf";
import { IconPencil } from "@tabler/icons-react";

import { LoyaltyService } from "#gen/loyalty/v1/loyalty_pb";
import { ProgrammeSchema } from "#gen/loyalty/v1/programme_pb";

import { loyalty } from "../api/client";

/** What the buttons that edit a part of the rules have in common. */
export const editing = (part: string) => ({
  method: LoyaltyService.method.updateProgramme,
  label: "Edit",
  icon: IconPencil,
  button: { size: "xs", "aria-label": `Edit ${part}` },
  title: `Edit ${part}`,
  confirm: "Save",
});

/**
 * Sets the fields that `change` has, and no others. `version` is the one that the user saw, so
 * that neither a colleague's change nor an earlier try is ever overwritten or repeated.
 */
export async function updateRules(
  version: number,
  change: Omit<MessageInitShape<typeof ProgrammeSchema>, "$typeName">,
) {
  const fields = ProgrammeSchema.fields.filter((field) => field.localName in change);
  const { programme } = await loyalty.updateProgramme({
    programme: { ...change, version },
    updateMask: { paths: fields.map((field) => field.name) },
  });
  return `Saved as version ${programme?.version} of the rules`;
}
