// An ordinary build of a microbatch model runs only its lookback window, so an older missing batch needs more.

import { Graph } from "./graph.ts";
import type { Ledger } from "./ledger.ts";
import { countedNodes, type Plan } from "./plan.ts";

export interface BatchGap {
  id: string;
  /** The earliest batch that may be missing. */
  from: string;
  /** The invocation whose own result lists the failed batches, where `dbt retry` can run just those. */
  retryOf?: string;
}

/** From a description such as "batch 2026-01-31T05 of main.events". Years and months start on their first day. */
export function batchStart(description: string): string | undefined {
  const parts = /batch (\d{4})(?:-(\d\d))?(?:-(\d\d))?(?:[T ](\d\d))?/.exec(description);
  if (!parts) return undefined;
  const [, year, month = "01", day = "01", hour = "00"] = parts;
  return `${year}-${month}-${day} ${hour}:00:00`;
}

function findBatchGaps(plan: Plan, ledger: Ledger, build: string[]): BatchGap[] {
  return build.flatMap((id) => {
    const state = ledger.nodes.get(id);
    if (!state?.gapFrom || !plan.graph[id]?.traits.includes("microbatch")) return [];
    // A retry whose batches all fail again says `error`, but still lists the earlier successes.
    const canRetry = ["partial success", "error"].includes(state.report?.status ?? "") && !state.invalidated;
    return [{ id, from: state.gapFrom, retryOf: canRetry ? state.invocation : undefined }];
  });
}

/**
 * A gap needs flags of its own, so it gets a dbt process to itself: after whatever else can be built,
 * and before what depends on it.
 */
export function nextProcess(plan: Plan, ledger: Ledger, build: string[]): { ids: string[]; gap?: BatchGap } {
  const gaps = findBatchGaps(plan, ledger, build);
  if (gaps.length === 0) return { ids: build };
  const graph = new Graph(plan.graph);
  const belowGaps = graph.withDescendants(gaps.map(({ id }) => id));
  const others = build.filter((id) => !belowGaps.has(id));
  if (countedNodes(plan, others).length > 0) return { ids: others };

  const below = graph.withDescendants(gaps.flatMap(({ id }) => graph.childrenOf(id)));
  const gap = gaps.find(({ id }) => !below.has(id));
  const isItsUnitTest = (id: string): boolean =>
    graph.typeOf(id) === "unit_test" && graph.parentsOf(id)[0] === gap?.id;
  return { ids: build.filter((id) => id === gap?.id || isItsUnitTest(id)), gap };
}
