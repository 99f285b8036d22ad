// Which appending models took their rows from inputs that have changed since.
import { wasNotRun } from "../../dbt/appends/tries.ts";
import { nodesBuiltOn } from "../../dbt/caveat.ts";
import { Graph } from "../../dbt/graph.ts";
import type { BuildState } from "../build-state.ts";
import type { RunRecord } from "../record.ts";
import type { TableNotes } from "./stored.ts";

/** Tells whether anything above a node has arrived or changed after the invocation at `index`, or is `building`. */
export function outdatedFinder(
  run: RunRecord,
  { plan, ledger }: BuildState,
  notes: TableNotes,
  building: ReadonlySet<string>,
): (id: string, index: number) => boolean {
  const graph = new Graph(plan.graph);
  const outdatedAfter = (index: number): Set<string> => {
    const rebuilt = ledger.invocations
      .slice(index + 1)
      .flatMap(({ nodes }) => Object.entries(nodes))
      .flatMap(([id, report]) => (report.status === "skipped" || wasNotRun(report) ? [] : id));
    const changed = Object.entries(notes.changed_after).flatMap(([id, after]) => (after > index ? id : []));
    const key = ledger.invocations[index]?.key;
    const arrived = run.ledger
      .slice(run.ledger.findIndex((entry) => entry.kind === "build" && entry.key === key) + 1)
      .flatMap((entry) => (entry.kind === "arrival" ? entry.source : []));
    const held = arrived.flatMap((source) => plan.holds[source]?.held ?? []);
    const builtOn = nodesBuiltOn(
      graph,
      arrived.filter((source) => !plan.holds[source]),
    );
    // An ephemeral model is listed with any of its children, and changes nothing by that.
    const tables = [...rebuilt, ...building].filter((id) => !graph.isEphemeral(id));
    const edited = Object.entries(notes.edited_after).flatMap(([id, after]) =>
      after > index && graph.isEphemeral(id) ? id : [],
    );
    const below = [...tables, ...changed, ...edited].flatMap((id) => graph.childrenOf(id));
    return graph.withDescendants([...below, ...held, ...builtOn]);
  };
  const byIndex = new Map<number, Set<string>>();
  return (id, index) => {
    const outdated = byIndex.get(index) ?? outdatedAfter(index);
    byIndex.set(index, outdated);
    return outdated.has(id);
  };
}
