// An ordinary build of a microbatch model runs only its lookback window, so an older missing batch needs more.

import { eventTimeAt, hourAt, hourOf, type Span } from "./dates/spans.ts";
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

export interface NextProcess {
  ids: string[];
  /** The gap that `dbt retry` can fill. */
  gap?: BatchGap;
  /** The batches that its microbatch models are given, in place of dbt's own. */
  eventTime?: { start: string; end: string };
}

/**
 * A window applies to a whole dbt process, so models that need different ones get a process each: after whatever
 * else can be built, and before what depends on them. A full refresh never shares a process with a window.
 */
export function nextProcess(
  plan: Plan,
  ledger: Ledger,
  { ids: build, windows }: { ids: string[]; windows: Map<string, Span> },
  { nowMs, fullRefresh }: { nowMs: number; fullRefresh: boolean },
): NextProcess {
  const gaps = new Map(findBatchGaps(plan, ledger, build).map((gap) => [gap.id, gap]));
  const flagsOf = (id: string): Omit<NextProcess, "ids"> => {
    const [gap, window] = [gaps.get(id), windows.get(id)];
    if (!gap && !window) return {};
    const start = Math.min(gap ? hourOf(gap.from) : Infinity, window?.[0] ?? Infinity);
    const eventTime = { start: eventTimeAt(start), end: eventTimeAt(window?.[1] ?? hourAt(nowMs) + 1) };
    return { eventTime, gap: gap?.retryOf ? gap : undefined };
  };
  const special = build.filter((id) => gaps.has(id) || windows.has(id));
  if (special.length === 0) return { ids: build };
  const graph = new Graph(plan.graph);
  const below = graph.withDescendants(special.flatMap((id) => graph.childrenOf(id)));
  const flags = flagsOf(special.find((id) => !below.has(id)) ?? "");
  const shares = (id: string): boolean => JSON.stringify(flagsOf(id)) === JSON.stringify(flags);
  const batched = build.filter((id) => plan.graph[id]?.traits.includes("microbatch"));
  if (!flags.gap && !fullRefresh && batched.every(shares)) return { ids: build, ...flags };

  const waiting = graph.withDescendants(special);
  const others = build.filter((id) => !waiting.has(id));
  if (countedNodes(plan, others).length > 0) return { ids: others };
  const models = new Set(special.filter((id) => !below.has(id) && shares(id)));
  const isTheirUnitTest = (id: string): boolean =>
    graph.typeOf(id) === "unit_test" && models.has(graph.parentsOf(id)[0] ?? "");
  return { ids: build.filter((id) => models.has(id) || isTheirUnitTest(id)), ...flags };
}
