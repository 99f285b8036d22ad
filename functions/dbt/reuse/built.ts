// What a finished build proves about the inputs of its nodes, and about the models that look at their own tables.
import type { TableVersion } from "../../ports/warehouse.ts";
import { Graph, reach } from "../graph.ts";
import type { NodeReport } from "../ledger.ts";
import type { Plan } from "../plan.ts";
import { isSameVersion, wasWrittenBetween } from "../table-version.ts";
import { knownVersion } from "./last-success.ts";

export interface BuiltInputs {
  /** The keys of what each built node read: unique ids, and names outside the graph. */
  inputs: Map<string, string[]>;
  before(key: string): TableVersion;
  after(key: string): TableVersion;
  /** Whether something else wrote to a built table after dbt had. */
  wasOverwritten(id: string): boolean;
}

/** Gives the version of an input that its readers are certain to have seen, if there is one. */
export function versionsSeen(plan: Plan, built: BuiltInputs): (key: string) => string | undefined {
  const { inputs, before, after, wasOverwritten } = built;
  const graph = new Graph(plan.graph);
  const hasMoved = (key: string): boolean =>
    inputs.has(key)
      ? wasOverwritten(key)
      : !isSameVersion(before(key), after(key)) || wasWrittenBetween(before(key), after(key));
  // A view shows what is below it now, which may not be what its readers saw.
  const isBuiltView = (id: string): boolean => inputs.has(id) && plan.graph[id]?.materialized === "view";
  const unsure = reach(
    [...inputs].flatMap(([id, keys]) => (isBuiltView(id) && keys.some(hasMoved) ? id : [])),
    (id) => graph.childrenOf(id).filter((child) => isBuiltView(child) || graph.isEphemeral(child)),
  );
  return (key) => (hasMoved(key) || unsure.has(key) ? undefined : knownVersion(after(key)));
}

export interface OwnTableBuild {
  /** Its compiled SQL reads its own rows, or it adds to them with no key that is sure to match. */
  followsOwnRows: boolean;
  /** It asks is_incremental(), so the build that made its table ran other SQL than the next will. */
  branches: boolean;
  isFullRefresh: boolean;
  before: TableVersion;
  after: TableVersion;
  report: NodeReport;
}

/** Whether another build on the same inputs might change the table. */
export function isUnsettled(build: OwnTableBuild): boolean {
  const { followsOwnRows, branches, isFullRefresh, before, after, report } = build;
  if (!followsOwnRows && !branches) return false;
  if (isFullRefresh || before.state !== "known" || after.state !== "known") return true;
  const changedNoRows =
    before.version === after.version || (report.rows_affected === 0 && before.rows === after.rows);
  return followsOwnRows && !changedNoRows;
}
