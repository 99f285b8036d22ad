// The caveats that a run's steps have found, and what else its list of caveats depends on.
import * as z from "zod";
import { caveatSchema } from "../../dbt/caveat.ts";
import type { Store } from "../../ports/store.ts";
import { type DocumentOf, defineFormat, readDocument, updateDocument } from "../../store/documents.ts";
import { type RunName, stateKey } from "../keys.ts";
import { ackSchema } from "./acks.ts";

const runCaveatsFormat = defineFormat(1, {
  /** By the check that found them. */
  found: z.record(z.string(), z.array(caveatSchema)),
  /** A copy, so that a past run reads the same after an acknowledgement has ended. */
  acks: z.array(ackSchema),
  /** The nodes that already warned in an earlier run. */
  earlier_warnings: z.array(z.string()),
});

export type RecordedCaveats = DocumentOf<typeof runCaveatsFormat>;

const keyOf = (run: RunName): string => stateKey(run, "caveats.json");
export const noRecordedCaveats = (): RecordedCaveats => ({ found: {}, acks: [], earlier_warnings: [] });

export async function readRecordedCaveats(store: Store, run: RunName): Promise<RecordedCaveats> {
  return (await readDocument(store, keyOf(run), runCaveatsFormat)) ?? noRecordedCaveats();
}

export async function updateRecordedCaveats(
  store: Store,
  run: RunName,
  change: (current: RecordedCaveats) => Partial<RecordedCaveats>,
): Promise<void> {
  await updateDocument(store, keyOf(run), runCaveatsFormat, (current = noRecordedCaveats()) => ({
    ...current,
    ...change(current),
  }));
}
