// Notes each source's version before dbt builds on it, so that a resume can tell which have changed.
import { Graph } from "../../dbt/graph.ts";
import type { Plan } from "../../dbt/plan.ts";
import { readTableNotes, saveTableNotes } from "../../runs/appends/stored.ts";
import type { RunContext } from "../../runs/context.ts";
import { readVersions } from "../../warehouse/versions.ts";
import type { Versions } from "../reuse/versions.ts";

/** `known` holds those that reuse has just read. */
export async function noteSourceVersions(
  context: RunContext,
  plan: Plan,
  ids: string[],
  known?: Versions,
): Promise<void> {
  const { run, services } = context;
  if (run.mode !== "prod") return;
  const graph = new Graph(plan.graph);
  const sources = [...graph.withAncestors(ids)].filter((id) => graph.typeOf(id) === "source");
  const notes = await readTableNotes(services.store, run);
  const due = sources.filter((id) => notes.sources[id]?.changed ?? true);
  if (due.length === 0) return;
  const versions = await (known?.readOwn(due) ??
    readVersions(context.warehouse, plan.graph, due, run.run_date));
  for (const [id, version] of Object.entries(versions)) notes.sources[id] = { version, changed: false };
  await saveTableNotes(services.store, run, notes);
}
