// The fingerprints of each relation's and test's last success in one target. Only a step that holds the dbt lock writes them.
import * as z from "zod";
import { lastSuccessSchema } from "../../dbt/reuse/last-success.ts";
import { messageOf } from "../../lib/errors.ts";
import type { Store } from "../../ports/store.ts";
import { defineFormat, readDocument, writeDocument } from "../../store/documents.ts";
import { sqlReadsSchema } from "../../warehouse/reads/sql-reads.ts";

const recordSchema = lastSuccessSchema.extend({
  /** What its compiled SQL reads beyond dbt's graph, if anything. */
  reads: sqlReadsSchema.optional(),
});

export const fingerprintsFormat = defineFormat(1, { nodes: z.record(z.string(), recordSchema) });

export type NodeRecord = z.output<typeof recordSchema>;
/** By `recordKey`. */
export type NodeRecords = Map<string, NodeRecord>;

export interface StoredFingerprints {
  records: NodeRecords;
  /** Why there are none. */
  problem?: { isDamaged: boolean; message: string };
}

const fingerprintsKey = (target = "default"): string => `reuse/${target}.json`;

/** It never throws, since everything can be built without them. */
export async function readFingerprints(
  store: Store,
  target: string | undefined,
): Promise<StoredFingerprints> {
  const key = fingerprintsKey(target);
  const none = (isDamaged: boolean, message: string): StoredFingerprints => ({
    records: new Map(),
    problem: { isDamaged, message },
  });
  try {
    const stored = await readDocument(store, key, fingerprintsFormat);
    if (stored) return { records: new Map(Object.entries(stored.nodes)) };
    return none(false, "Reuse has no record of an earlier build, so everything is built.");
  } catch (error) {
    const [cause] = messageOf(error).split(/\.(?: |$)/);
    return none(
      true,
      `The fingerprints can't be read, so everything is built and they are made again: ${cause}.`,
    );
  }
}

export function writeFingerprints(
  store: Store,
  target: string | undefined,
  records: NodeRecords,
): Promise<void> {
  return writeDocument(store, fingerprintsKey(target), fingerprintsFormat, {
    nodes: Object.fromEntries(records),
  });
}

/** For a build that records none. Other code may give the same rows, but other grants, indexes or comments. */
export async function forgetBuilds(store: Store, target: string | undefined, keys: string[]): Promise<void> {
  const { records } = await readFingerprints(store, target);
  if (keys.filter((key) => records.delete(key)).length > 0) await writeFingerprints(store, target, records);
}
