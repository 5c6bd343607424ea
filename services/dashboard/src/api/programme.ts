import { LoyaltyService } from "#gen/loyalty/v1/loyalty_pb";
import type { Programme } from "#gen/loyalty/v1/programme_pb";

import { useRead, type Read } from "./read";

export function useProgramme(options?: { everyMs: false }): Read<Programme> {
  const read = useRead(LoyaltyService.method.getProgramme, {}, options);
  return { ...read, data: read.data?.programme };
}
