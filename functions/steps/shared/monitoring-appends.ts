// The monitoring step runs again after each later build, and keeps no ledger. Its appending models still run once.
import { appendsEveryTime } from "../../dbt/appends/traits.ts";
import { compareVersions } from "../../dbt/appends/tries.ts";
import type { ProjectGraph } from "../../dbt/graph.ts";
import { isGoodStatus } from "../../dbt/ledger.ts";
import { PermanentError } from "../../lib/errors.ts";
import { readTableNotes, saveTableNotes } from "../../runs/appends/stored.ts";
import type { RunContext } from "../../runs/context.ts";
import { readVersions } from "../../warehouse/versions.ts";

/** Stands in for an invocation's key. */
const KEY = "monitoring";

/** Gives the models whose rows are in, and notes the versions of the others before dbt builds them. */
export async function alreadyAppended(
  context: RunContext,
  graph: ProjectGraph,
  ids: string[],
): Promise<string[]> {
  const { run, services, job } = context;
  const due = ids.filter(
    (id) =>
      appendsEveryTime(graph[id]) &&
      (!job.dbt.full_refresh || graph[id]?.traits.includes("never-full-refresh")),
  );
  if (due.length === 0 || run.mode !== "prod") return [];
  const notes = await readTableNotes(services.store, run);
  const tries = notes.tries[KEY] ?? {};
  const added: string[] = [];
  for (const [id, now] of Object.entries(await readVersions(context.warehouse, graph, due, run.run_date))) {
    const note = tries[id];
    const outcome = note ? (note.outcome ?? compareVersions(note, now, true)) : "unchanged";
    if (!outcome)
      throw new PermanentError(
        `${graph[id]?.name} may already have added its rows, so monitoring is not run again. Check its table, and build what is missing with sunup dbt.`,
      );
    if (outcome === "added") added.push(id);
    else tries[id] = { before: now, has_post_hook: false, is_full_refresh: false, is_forced: false };
  }
  notes.tries[KEY] = tries;
  await saveTableNotes(services.store, run, notes);
  return added;
}

/** Keeps what dbt reported, which settles a try also where the table has no version. */
export async function noteAppended(
  { run, services }: RunContext,
  statuses: Map<string, string>,
): Promise<void> {
  const notes = await readTableNotes(services.store, run);
  const tries = Object.entries(notes.tries[KEY] ?? {});
  for (const [id, note] of tries) {
    const status = statuses.get(id) ?? "";
    if (isGoodStatus(status)) note.outcome = "added";
    if (status === "skipped") note.outcome = "unchanged";
  }
  if (tries.length > 0) await saveTableNotes(services.store, run, notes);
}
