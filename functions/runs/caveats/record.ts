// How a step records the caveats that it finds.
import type { Caveat } from "../../dbt/caveat.ts";
import type { RunContext } from "../context.ts";
import { readRecordedCaveats, updateRecordedCaveats } from "./stored.ts";

/** Marks what was built on these nodes as still to build. A rerun builds nothing, so it must not call this. */
export async function rebuildBelow(context: RunContext, ids: string[]): Promise<void> {
  if (ids.length === 0) return;
  await context.update(({ ledger }) => {
    if (ledger.length > 0) ledger.push(...ids.map((source) => ({ kind: "arrival" as const, source })));
  });
}

/**
 * Replaces what the check named `check` found before. Whatever was built on a caveat that has gone is built again.
 * A rerun builds nothing, so there a caveat can't go.
 */
export async function recordCaveats(context: RunContext, check: string, caveats: Caveat[]): Promise<void> {
  const { services, run } = context;
  const before = (await readRecordedCaveats(services.store, run)).found[check] ?? [];
  if (before.length + caveats.length === 0) return;
  const standing = new Set(caveats.map(({ unique_id }) => unique_id));
  const gone = before.filter(({ unique_id }) => !standing.has(unique_id));
  const isRerun = run.request.step !== undefined;
  // First, so that a kill between the two writes costs a rebuild, and never gives a false "ready".
  if (!isRerun) await rebuildBelow(context, [...new Set(gone.map(({ unique_id }) => unique_id))]);
  await updateRecordedCaveats(services.store, run, ({ found }) => ({
    found: { ...found, [check]: isRerun ? [...caveats, ...gone] : caveats },
  }));
}
