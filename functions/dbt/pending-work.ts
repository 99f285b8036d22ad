// The one decision behind a full build, a late half, a retry and a resume: what to build next.
import type { Config } from "../config/schema.ts";
import { mayAddRows } from "./appends/traits.ts";
import { DBT_ITSELF, type Failure, listFailures } from "./failures.ts";
import { Graph, reach } from "./graph.ts";
import { nodesToTriggerHooks } from "./hook-retry.ts";
import { isHook, type Ledger, outcomeOf } from "./ledger.ts";
import { countedNodes, type Plan } from "./plan.ts";

const MAX_BACKOFF_MS = 3_600_000;

export type Policy = Pick<Config, "retry" | "on_failure">;

export interface PendingWork {
  /** The exact nodes for the next dbt process. */
  build: string[];
  /** When the backoff ends; 0 when there is none. */
  notBeforeMs: number;
  failures: Failure[];
  /** Unbuilt nodes that a final failure holds back. */
  blocked: string[];
  /** For each closed source, the unbuilt nodes that only its arrival, and any other's, would let through. */
  held: Record<string, string[]>;
  /** Unbuilt nodes that a caveat holds back. */
  heldByCaveats: string[];
  /** A final failure rules out any further progress beyond `build`. */
  halted: boolean;
  /** Nothing is still to build, apart from what closed sources and caveats hold. */
  complete: boolean;
}

/**
 * `closed` names the late sources whose nodes may not be built, and `holding` the nodes whose caveats hold theirs.
 * Those that are also `stopped` are held themselves.
 */
export function computePendingWork(
  plan: Plan,
  ledger: Ledger,
  closed: string[],
  policy: Policy,
  holding: string[] = [],
  stopped: string[] = [],
): PendingWork {
  const graph = new Graph(plan.graph);
  const unbuilt = countedNodes(plan).filter((id) => outcomeOf(ledger, id) !== "succeeded");
  const heldBy = (name: string): string[] => plan.holds[name]?.held ?? [];
  const held = graph.withBlocked(holding);
  for (const id of holding) if (!stopped.includes(id)) held.delete(id);
  const heldByCaveats = unbuilt.filter((id) => held.has(id));
  for (const id of closed.flatMap(heldBy)) held.add(id);
  const hasEndHooks = (): boolean =>
    Object.values(plan.graph).some((node) => node.type === "operation" && node.tags.includes("on-run-end"));
  const failures = listFailures(plan, ledger, policy.retry).map((failure): Failure => {
    // With all built that could be, and no hook to follow, a dbt that died on its way out left nothing undone.
    const leftNothingUndone =
      failure.unique_id === DBT_ITSELF &&
      unbuilt.every((id) => held.has(id)) &&
      !hasEndHooks() &&
      failure.state === "retrying";
    return leftNothingUndone ? { ...failure, state: "recovered" } : failure;
  });
  const idsIn = (state: Failure["state"]): string[] =>
    failures.filter((failure) => failure.state === state).map((failure) => failure.unique_id);
  const [final, retrying] = [idsIn("final"), idsIn("retrying")];

  const failed = new Set(final);
  // dbt builds the children of a model with `on_error: continue`, so its failure stops nothing else.
  const stopping = final.filter((id) => !plan.graph[id]?.traits.includes("continues-on-error"));
  const blocked = graph.withBlocked(stopping);
  for (const id of final) blocked.add(id);
  const dbtIsStuck = failed.has(DBT_ITSELF);
  const halted = dbtIsStuck || (stopping.length > 0 && policy.on_failure === "halt");
  const isFree = (id: string): boolean => !blocked.has(id) && !held.has(id);

  let due = dbtIsStuck ? [] : unbuilt.filter(isFree);
  if (halted) {
    // Before a halt, independent transient failures get their retries, but nothing new is begun.
    const cutShort = retrying.includes(DBT_ITSELF) ? new Set(due) : graph.withBlocked(retrying);
    due = due.filter((id) => cutShort.has(id) && ledger.nodes.get(id)?.intended);
  }
  const hooksArePending = retrying.some((id) => isHook(id) || id === DBT_ITSELF);
  if (hooksArePending && !halted) {
    due = [...due, ...nodesToTriggerHooks(plan, graph, ledger, due, isFree)];
    // With nothing but appending models to run them with, the hooks can't be retried.
    if (due.length === 0 && countedNodes(plan).some(isFree))
      for (const failure of failures.filter(({ unique_id: id }) => isHook(id) || id === DBT_ITSELF)) {
        if (failure.state !== "retrying") continue;
        failure.state = "final";
        failure.message +=
          "\ndbt runs hooks only with a node, and every node here appends. Add a test to the job, and resume.";
        final.push(failure.unique_id);
      }
  }

  const build = completeBuildSet(plan, graph, ledger, due, isFree);
  const stillPending = new Set(unbuilt.filter((id) => !blocked.has(id)));
  return {
    build,
    notBeforeMs: backoffEndMs(ledger, failures, build, policy.retry.backoff.ms),
    failures,
    blocked: unbuilt.filter((id) => blocked.has(id) && !failed.has(id)),
    held: Object.fromEntries(closed.map((name) => [name, heldBy(name).filter((id) => stillPending.has(id))])),
    heldByCaveats,
    halted,
    complete: final.length === 0 && build.length === 0 && unbuilt.every((id) => held.has(id)),
  };
}

/** Adds what dbt needs beside the due nodes, and what their rebuilding puts out of date. */
function completeBuildSet(
  plan: Plan,
  graph: Graph,
  ledger: Ledger,
  due: string[],
  isFree: (id: string) => boolean,
): string[] {
  const isUnitTest = (id: string): boolean => graph.typeOf(id) === "unit_test";
  const withModels = [...due, ...due.filter(isUnitTest).flatMap((id) => graph.parentsOf(id))];
  // A unit test reads no data, so rebuilding above it doesn't void its pass.
  const outdated = [...graph.withDescendants(withModels)].filter(
    (id) => outcomeOf(ledger, id) === "succeeded" && !isUnitTest(id) && !graph.isEphemeral(id),
  );
  const ids = reach([...withModels, ...outdated].filter(isFree), (id) =>
    graph.parentsOf(id).filter((parent) => graph.isEphemeral(parent)),
  );
  return plan.planned.filter((id) => ids.has(id));
}

function backoffEndMs(ledger: Ledger, failures: Failure[], build: string[], backoffMs: number): number {
  if (ledger.lastEndedAt === undefined) return 0;
  const listed = new Set(build);
  const attempts = failures
    .filter(({ state, unique_id: id }) => {
      if (state !== "retrying") return false;
      return id === DBT_ITSELF || (outcomeOf(ledger, id) !== "unbuilt" && (isHook(id) || listed.has(id)));
    })
    .reduce((most, failure) => Math.max(most, failure.attempts), 0);
  if (attempts === 0) return 0;
  return Date.parse(ledger.lastEndedAt) + Math.min(MAX_BACKOFF_MS, backoffMs * 2 ** (attempts - 1));
}

/** The nodes whose tests failed. Rebuilding a `risky` one would repeat a model that may add rows. */
export function nodesWithFailedTests(plan: Plan, ledger: Ledger): { harmless: string[]; risky: string[] } {
  const graph = new Graph(plan.graph);
  const tested = plan.planned
    .filter((id) => outcomeOf(ledger, id) !== "succeeded" && ledger.nodes.get(id)?.report?.status === "fail")
    .flatMap((id) => graph.parentsOf(id))
    // A source isn't ours to rebuild, and its other children are not affected by its failed test.
    .filter((id) => graph.typeOf(id) !== "source");
  const risky = graph.withAncestors(
    plan.planned.filter((id) => mayAddRows(plan.graph[id]) && outcomeOf(ledger, id) === "succeeded"),
  );
  return { harmless: tested.filter((id) => !risky.has(id)), risky: tested.filter((id) => risky.has(id)) };
}

/** What a resume builds beyond the unfinished nodes: `named` ones, harmless ones whose tests failed, and all below. */
export function nodesToRebuildOnResume(plan: Plan, ledger: Ledger, named: Iterable<string>): string[] {
  const { harmless } = nodesWithFailedTests(plan, ledger);
  const pending = new Graph(plan.graph).withDescendants([...named, ...harmless]);
  return plan.planned.filter((id) => pending.has(id));
}
