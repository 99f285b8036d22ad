// Acknowledgements: a person has seen a node's caveats, and accepts them until a date.
import * as z from "zod";
import type { Store } from "../../ports/store.ts";
import { defineFormat, readDocument, updateDocument } from "../../store/documents.ts";

export const ackSchema = z.looseObject({
  unique_id: z.string(),
  reason: z.string(),
  /** The last date on which it holds, in the schedule's zone. */
  until: z.string(),
  by: z.string(),
});

export type Ack = z.output<typeof ackSchema>;

const acksFormat = defineFormat(1, { acks: z.array(ackSchema) });
const KEY = "caveats/acks.json";

export async function readAcks(store: Store, today: string): Promise<Ack[]> {
  return ((await readDocument(store, KEY, acksFormat))?.acks ?? []).filter(({ until }) => until >= today);
}

/** Replaces the acknowledgements of the nodes `ids` with `acks`, which may be none. */
export async function replaceAcks(store: Store, ids: string[], acks: Ack[]): Promise<void> {
  await updateDocument(store, KEY, acksFormat, (current) => ({
    ...current,
    acks: [...(current?.acks ?? []).filter(({ unique_id }) => !ids.includes(unique_id)), ...acks],
  }));
}
