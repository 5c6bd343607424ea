import type { MessageInitShape } from "@bufbuild/protobuf";
import { Code, ConnectError } from "@connectrpc/connect";

import type { FileOptionsSchema, FileRow } from "#gen/customer/v1/transfer_pb";
import { ImportState } from "#gen/loyalty/v1/opening_pb";

import { BULK, customers } from "../api/client";

const BATCH = 1_000;
/** A request's limit, less room for the options. */
const MAX_FILE_BYTES = 4 * 1024 * 1024 - 16 * 1024;

export interface Outcome {
  row: FileRow;
  state: ImportState;
  error: string;
}

export async function readFile(file: File, options: MessageInitShape<typeof FileOptionsSchema>) {
  if (file.size > MAX_FILE_BYTES) {
    const message = "this file is over 4 MiB. Import it with the command: loyalty import FILE";
    throw new ConnectError(message, Code.InvalidArgument);
  }
  const content = new Uint8Array(await file.arrayBuffer());
  return customers.readImportFile({ content, options }, BULK);
}

interface Options {
  validateOnly: boolean;
  addToExisting: boolean;
  signal?: AbortSignal;
  onProgress?: (rowsDone: number) => void;
}

/** What became of each row or, with `validateOnly`, what would. It is safe to repeat. */
export async function importRows(rows: FileRow[], { signal, onProgress, ...how }: Options) {
  const outcomes = rows.map((row): Outcome => ({
    row,
    state: ImportState.REFUSED,
    error: row.error,
  }));
  for (let done = 0; done < rows.length; done += BATCH) {
    onProgress?.(done);
    const batch = outcomes.slice(done, done + BATCH).filter(({ row }) => row.member);
    const members = batch.flatMap(({ row }) => row.member ?? []);
    if (members.length === 0) continue;
    const { results } = await customers.importMembers({ members, ...how }, { ...BULK, signal });
    for (const [at, { state, refusal }] of results.entries()) {
      Object.assign(batch[at]!, { state, error: refusal?.message ?? "" });
    }
  }
  return outcomes;
}
