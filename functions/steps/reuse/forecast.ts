// What a run would reuse if it began now. It takes no lock, runs no hook and writes nothing.
import type { ReuseConfig } from "../../config/reuse.ts";
import type { Plan } from "../../dbt/plan.ts";
import type { DbtSession } from "../../dbt/process/session.ts";
import type { ReuseDecision } from "../../dbt/reuse/decision.ts";
import { hasReuse } from "../../dbt/reuse/last-success.ts";
import type { Store } from "../../ports/store.ts";
import type { Warehouse } from "../../ports/warehouse.ts";
import { readDates } from "../../runs/dates/record.ts";
import { readFingerprints } from "../../runs/reuse/fingerprints.ts";
import { compareCompiledSql } from "./compiled.ts";
import { compareWithWarehouse, decisionsOf, type ReuseQuestion } from "./decide.ts";
import { buildAllIfHooksCannotRunFirst } from "./hooks.ts";

export interface ForecastOptions {
  store: Store;
  warehouse(): Promise<Warehouse>;
  /** Without one, a node whose SQL must be compiled counts as built. */
  dbt?: DbtSession;
  /** From `withReuseFacts`. */
  plan: Plan;
  config: ReuseConfig;
  fullRefresh: boolean;
  runDate: string;
  nowMs: number;
}

/** Empty when reuse is off. */
export async function forecastReuse(options: ForecastOptions): Promise<Map<string, ReuseDecision>> {
  const { store, plan, dbt, fullRefresh } = options;
  if (!hasReuse(plan)) return new Map();
  const { records, problem } = await readFingerprints(store, plan.target);
  const { unrestored } = await readDates(store, plan.target);
  const cause = fullRefresh ? "full-refresh" : problem?.isDamaged ? "damaged-fingerprints" : undefined;
  const question: ReuseQuestion = {
    ...{ ...options, plan, records, due: plan.planned },
    forced: (id) => (cause ? { kind: "whole-run", cause } : unrestored[id] && { kind: "unrestored" }),
  };
  const answer = await compareWithWarehouse(question);
  const { set, withoutRef } = answer;
  buildAllIfHooksCannotRunFirst(plan, answer);
  await compareCompiledSql(question, set, dbt);
  set.keepOrder(withoutRef);
  return decisionsOf(question, set);
}
