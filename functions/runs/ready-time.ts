// A run's one ready time: when it first had its data built, with no caveat that degrades it.
import * as z from "zod";
import type { Store } from "../ports/store.ts";
import { defineFormat, readDocument } from "../store/documents.ts";
import { type RunName, stateKey } from "./keys.ts";
import { hasData, type RunRecord } from "./record.ts";
import { isAbsent } from "./waits.ts";

export const summaryKey = (run: RunName): string => stateKey(run, "night.json");

const summaryTimeFormat = defineFormat(1, { ready_at: z.string().nullable() });

/** When the run was first ready. A caveat or a failure may have come since. */
export async function firstReadyAt(store: Store, run: RunRecord): Promise<string | null> {
  if (run.ready_at !== undefined) return run.ready_at;
  // Release 0.1.0 stored no ready time with the run. Its history has the first end with data, whatever was missing.
  if (run.waits.some(isAbsent)) return null;
  const endedAt = hasData(run.status) ? run.ended_at : null;
  if (run.attempt <= 1) return endedAt;
  const firstEnd = (await readDocument(store, summaryKey(run), summaryTimeFormat))?.ready_at;
  const hadAllSources = firstEnd && run.waits.every(({ settled_at }) => (settled_at ?? "") <= firstEnd);
  return hadAllSources ? firstEnd : endedAt;
}
