// Finds which of the due nodes can be reused. The cheap questions come first, and each is asked only of the nodes left.
import type { ReuseConfig } from "../../config/reuse.ts";
import { Graph } from "../../dbt/graph.ts";
import { BuildSet } from "../../dbt/reuse/build-set.ts";
import type { ReuseDecision, ReuseReason } from "../../dbt/reuse/decision.ts";
import {
  codeOf,
  compareCode,
  compareDefinitions,
  compareInput,
  compareOutput,
  inputsOf,
  outputOf,
  type ReusePlan,
  recordKey,
  relationName,
} from "../../dbt/reuse/last-success.ts";
import { findLinks, type Link } from "../../dbt/reuse/links.ts";
import { isoTime } from "../../ports/clock.ts";
import type { Relation, TableVersion, Warehouse } from "../../ports/warehouse.ts";
import type { NodeRecord, NodeRecords } from "../../runs/reuse/fingerprints.ts";
import { readDefinitionsVersion, resolveReads } from "../../warehouse/reads/inputs.ts";
import { Versions } from "./versions.ts";

export interface ReuseQuestion {
  plan: ReusePlan;
  due: string[];
  records: NodeRecords;
  config: ReuseConfig;
  warehouse(): Promise<Warehouse>;
  runDate: string;
  nowMs: number;
  /** The run's own reasons to build a node. */
  forced(id: string): ReuseReason | undefined;
}

export interface ReuseAnswer {
  set: BuildSet;
  versions: Versions;
  definitions: TableVersion;
  /** What each due node's last build read outside the graph. */
  hidden: Map<string, Relation[]>;
  /** The reads of a due node's table as a source or by name. */
  withoutRef: Link[];
}

/** It compares all but the compiled SQL, which takes a dbt. */
export async function compareWithWarehouse(question: ReuseQuestion): Promise<ReuseAnswer> {
  const { plan, due, records, config, nowMs, warehouse } = question;
  const graph = new Graph(plan.graph);
  const set = new BuildSet(plan, due);
  const versions = new Versions(warehouse, plan, question.runDate);
  const recordOf = (id: string): NodeRecord | undefined => records.get(recordKey(plan, id));
  /** For a node that has passed the first question. */
  const lastOf = (id: string): NodeRecord => recordOf(id) as NodeRecord;

  const reads = due.flatMap((id) => {
    const { reads: own, code } = recordOf(id) ?? {};
    // Edited SQL may no longer call the same functions, but it most likely names the same tables.
    const isEdited = code !== codeOf(plan, id);
    return own ? [[id, isEdited ? { tables: own.tables, functions: [] } : own] as const] : [];
  });
  const resolved = await resolveReads(warehouse, Object.fromEntries(reads));
  const hidden = new Map(Object.entries(resolved).map(([id, { relations }]) => [id, relations]));
  set.add((id) => {
    const forced = question.forced(id);
    if (forced?.kind === "whole-run") return forced;
    const changed = compareCode(recordOf(id), plan, id, config, nowMs);
    const { varies } = changed?.kind === "code" ? {} : (resolved[id] ?? {});
    return (
      plan.reuse.always[id] ??
      (varies && { kind: "always", rule: varies.kind, text: varies.text, line: varies.line }) ??
      forced ??
      changed
    );
  });

  const inputs = new Map(set.reusable.map((id) => [id, inputsOf(graph, id)]));
  const graphInputs = (id: string): string[] => inputs.get(id) ?? [];
  const sourcesOf = (id: string): string[] => graphInputs(id).filter((one) => graph.typeOf(one) === "source");
  const firstChanged = (id: string, keys: string[]): ReuseReason | undefined =>
    keys.map((key) => compareInput(lastOf(id), key, versions.input(key))).find(Boolean);
  await versions.readInputs(set.reusable.flatMap(sourcesOf));
  set.add((id) => firstChanged(id, sourcesOf(id)));

  await versions.readOutputs(set.reusable);
  set.add((id) => outputOf(plan, id) && compareOutput(lastOf(id), versions.output(id)));
  set.add((id) => (lastOf(id).unsettled ? { kind: "catching-up" } : undefined));

  const hiddenOf = (id: string): Relation[] => hidden.get(id) ?? [];
  const allInputs = (id: string): string[] => [...graphInputs(id), ...hiddenOf(id).map(relationName)];
  await versions.readInputs(set.reusable.flatMap(graphInputs), set.reusable.flatMap(hiddenOf));
  // A source, a view or a name without ref can stand for a table that this build is about to change.
  const { withoutRef, throughViews } = findLinks(plan, due, {
    hidden: hiddenOf,
    below: (key) => versions.below(key),
  });
  set.link([...withoutRef, ...throughViews]);
  set.add((id) => firstChanged(id, allInputs(id)));
  const definitions = await readDefinitionsVersion(warehouse);
  set.add((id) => compareDefinitions(lastOf(id), definitions));
  return { set, versions, definitions, hidden, withoutRef };
}

export function decisionsOf(
  { plan, records, config, nowMs }: ReuseQuestion,
  set: BuildSet,
): Map<string, ReuseDecision> {
  const decided_at = isoTime(nowMs);
  return new Map(
    [...set.reasons].map(([id, reason]) => {
      const record = records.get(recordKey(plan, id));
      const last = record && {
        run: record.run,
        built_at: record.built_at,
        seconds: record.seconds,
        bytes_billed: record.bytes_billed,
        slot_ms: record.slot_ms,
      };
      const outcome = reason.kind === "unchanged" && !config.audit ? "reused" : "built";
      return [id, { outcome, reason, decided_at, last }];
    }),
  );
}
