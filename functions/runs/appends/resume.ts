// What the tables themselves say that a resume must build again.
import { appendsEveryTime } from "../../dbt/appends/traits.ts";
import { listFailures } from "../../dbt/failures.ts";
import { Graph } from "../../dbt/graph.ts";
import { nodesWithFailedTests } from "../../dbt/pending-work.ts";
import type { Plan } from "../../dbt/plan.ts";
import { isKnownToDiffer, isSameVersion } from "../../dbt/table-version.ts";
import { listSome } from "../../lib/text.ts";
import { readVersions } from "../../warehouse/versions.ts";
import type { BuildState } from "../build-state.ts";
import type { RunContext } from "../context.ts";
import { OLD_ROWS_CHECK } from "./old-rows.ts";
import { readTableNotes, saveTableNotes } from "./stored.ts";

export const APPENDS_CHECK = "appends";

/**
 * Gives the nodes from which to rebuild, beside `named` (by `--rebuild`) and `edited` (whose code changed).
 * Called under the dbt lock while no dbt runs, since DuckDB can't be read otherwise.
 */
export async function changedAtResume(
  context: RunContext,
  earlier: BuildState,
  plan: Plan,
  { named, edited }: { named: string[]; edited: string[] },
): Promise<string[]> {
  const { run, services, config } = context;
  const { risky } = nodesWithFailedTests(plan, earlier.ledger);
  if (run.mode !== "prod") return risky;
  const graph = new Graph(plan.graph);
  const notes = await readTableNotes(services.store, run);
  const forced = [...graph.withDescendants(named)].filter((id) => appendsEveryTime(plan.graph[id]));
  for (const id of forced) notes.forced[id] = run.attempt;
  // The build compares fingerprints itself, and so also sees an edit being undone. This is for what they don't show.
  const showsInCode = (id: string): boolean => {
    const before = earlier.plan.code?.[id];
    return before !== undefined && before !== plan.code?.[id];
  };
  const marked = edited.filter(
    (id) => (appendsEveryTime(plan.graph[id]) && !showsInCode(id)) || graph.isEphemeral(id),
  );
  for (const id of marked) notes.edited_after[id] = earlier.ledger.invocations.length;

  // With no change to the code above a failure, the fix was in the data.
  const belowEdits = graph.withDescendants(edited);
  const failed = listFailures(earlier.plan, earlier.ledger, config.retry)
    .filter((failure) => failure.class === "permanent" && failure.state !== "recovered")
    .map(({ unique_id }) => unique_id)
    .filter((id) => !belowEdits.has(id) && !earlier.ledger.nodes.get(id)?.failure?.guard);
  const aboveFailed = graph.withAncestors(failed);
  const aboveRisky = [...graph.withAncestors(risky)];
  const above = [...new Set([...aboveFailed, ...aboveRisky])].filter((id) => notes.sources[id]);
  const versions = await readVersions(context.warehouse, plan.graph, above, run.run_date);
  const isUnchanged = (id: string): boolean => {
    const [noted, version] = [notes.sources[id], versions[id]];
    return (
      noted !== undefined && version !== undefined && !noted.changed && isSameVersion(noted.version, version)
    );
  };
  // A model without parents reads nothing that has a version. A seed's bytes are part of its code.
  const inDoubt = graph.withDescendants(
    aboveRisky.filter(
      (id) => graph.parentsOf(id).length === 0 && graph.typeOf(id) !== "seed" && !isUnchanged(id),
    ),
  );
  const changed: string[] = [];
  for (const [id, version] of Object.entries(versions)) {
    const noted = notes.sources[id];
    if (!aboveFailed.has(id) || !noted || !(noted.changed || isKnownToDiffer(noted.version, version)))
      continue;
    noted.changed = true;
    notes.changed_after[id] = earlier.ledger.invocations.length;
    changed.push(id);
  }
  if (forced.length + marked.length + changed.length > 0) await saveTableNotes(services.store, run, notes);
  if (changed.length > 0) {
    const names = listSome(changed.map((id) => graph.nameOf(id)));
    context.log({ severity: "INFO", message: `Rebuilding from the sources that have changed: ${names}` });
  }
  // The build looks at these again, in case they have had a full refresh.
  const withCaveats = [APPENDS_CHECK, OLD_ROWS_CHECK]
    .flatMap((check) => earlier.recorded.found[check] ?? [])
    .map(({ unique_id }) => unique_id);
  return [...changed, ...withCaveats, ...risky.filter((id) => inDoubt.has(id))];
}
