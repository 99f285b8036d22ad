// What runs have left wrong in the warehouse, so that another job knows what it would be building on.

import * as z from "zod";
import { type Caveat, caveatSchema, isGateId, subjectsOf } from "../../dbt/caveat.ts";
import { Graph, reach } from "../../dbt/graph.ts";
import type { Ledger } from "../../dbt/ledger.ts";
import type { Plan } from "../../dbt/plan.ts";
import { listBelowEach } from "../../lib/nodes-below.ts";
import { shorten } from "../../lib/text.ts";
import { type DocumentOf, defineFormat } from "../../store/documents.ts";
import { type RunName, runId } from "../keys.ts";

const runNameSchema = z.object({ job: z.string(), scheduled_at: z.string() });

const leftoverSchema = z.looseObject({
  caveat: caveatSchema,
  run: runNameSchema,
  target: z.string().optional(),
  /** It stands until each of these has been built after `since`, by any run. */
  nodes: z.array(z.string()),
  since: z.string(),
});

export const leftoversFormat = defineFormat(1, {
  leftovers: z.array(leftoverSchema),
  /** The run whose dbt began last, until its results are in this document. A killed one is read by the next. */
  building: runNameSchema.nullable(),
  /** For each node that warns, the run in which it began to. */
  warning_since: z.record(z.string(), z.string()),
});

export const LEFTOVERS_KEY = "caveats/leftovers.json";

export type Leftover = z.output<typeof leftoverSchema>;
export type Leftovers = DocumentOf<typeof leftoversFormat>;

export const noLeftovers = (): Leftovers => ({ leftovers: [], building: null, warning_since: {} });

/** A run, as far as it has come. */
export interface RunResult {
  run: RunName;
  plan: Plan;
  ledger: Ledger;
  /** Its own caveats, and one for each late source that it still waits for. */
  caveats: Caveat[];
}

/** Takes in what a run has built and left. Doing so twice gives the same. */
export function withRunResult(current: Leftovers, result: RunResult, now: string): Leftovers {
  const { run, plan, ledger, caveats } = result;
  const planned = new Set(plan.planned);
  const startedAt = new Map(ledger.invocations.map(({ key, started_at }) => [key, started_at]));
  const isBuiltSince = (id: string, since: string): boolean => {
    const state = ledger.nodes.get(id);
    return state?.outcome === "succeeded" && (startedAt.get(state.invocation ?? "") ?? "") >= since;
  };
  const isOwn = (leftover: Leftover): boolean => runId(leftover.run) === runId(run);
  const own = ownLeftovers(result).map((entry) => ({ ...entry, run, target: plan.target, since: now }));
  const restated = new Set(own.map(({ caveat }) => `${caveat.kind} ${caveat.unique_id}`));

  const kept = current.leftovers.flatMap((leftover): Leftover[] => {
    if (leftover.target !== plan.target) return [leftover];
    const isSameJob = leftover.run.job === run.job;
    const { kind, unique_id } = leftover.caveat;
    if (isSameJob && restated.has(`${kind} ${unique_id}`)) return [];
    // The run's own stand until the nodes are built: a source that has arrived is not yet in the tables below it.
    const isPutRight = (id: string): boolean => isBuiltSince(id, isOwn(leftover) ? "" : leftover.since);
    // A node that its job no longer builds would otherwise stand for good.
    const nodes = leftover.nodes.filter((id) => !isPutRight(id) && (!isSameJob || planned.has(id)));
    return nodes.length > 0 ? [{ ...leftover, nodes }] : [];
  });

  const warning = new Set(
    caveats.filter(({ kind }) => kind === "test-warning").map(({ unique_id }) => unique_id),
  );
  const read = new Graph(plan.graph).withAncestors(plan.planned);
  const hasStoppedWarning = (id: string): boolean =>
    !warning.has(id) && (id.startsWith("source.") ? read.has(id) : isBuiltSince(id, ""));
  const stillWarning = Object.entries(current.warning_since).filter(([id]) => !hasStoppedWarning(id));
  return {
    ...current,
    leftovers: [...kept, ...own],
    warning_since: Object.fromEntries([...[...warning].map((id) => [id, runId(run)]), ...stillWarning]),
  };
}

function ownLeftovers({ run, plan, ledger, caveats }: RunResult): Pick<Leftover, "caveat" | "nodes">[] {
  const graph = new Graph(plan.graph);
  const failures = plan.planned.flatMap((id) => {
    const state = ledger.nodes.get(id);
    if (state?.outcome !== "failed" && state?.outcome !== "unknown") return [];
    const error = state.failure?.message?.trim().split("\n").slice(0, 2).join(" ").replace(/\s+/g, " ");
    const what = state.outcome === "failed" ? "failed" : "was cut short";
    const message = `${graph.nameOf(id)} ${what} in the run ${runId(run)}${error ? `: ${shorten(error, 200).replace(/\.$/, "")}` : ""}.`;
    return [{ caveat: { kind: "failed-upstream" as const, unique_id: id, message }, nodes: [id] }];
  });
  const planned = new Set(plan.planned);
  // A view holds no rows of its own, so the first tables below a node are what keeps its fault.
  const isTable = (id: string): boolean =>
    planned.has(id) &&
    !graph.typeOf(id)?.endsWith("test") &&
    !["view", "ephemeral"].includes(graph.nodes[id]?.materialized ?? "");
  const firstTables = ({ unique_id, via }: Caveat): string[] =>
    [
      ...reach(via ?? subjectsOf(graph, unique_id), (node) => (isTable(node) ? [] : graph.childrenOf(node))),
    ].filter(isTable);
  // Each run finds missing dates for itself, in the record of dates.
  const passedOn = caveats
    .filter(({ kind }) => !["test-warning", "failed-upstream", "missing-dates"].includes(kind))
    .map((caveat) => ({ caveat, nodes: firstTables(caveat) }));
  return [...failures, ...passedOn.filter(({ nodes }) => nodes.length > 0)];
}

/** The caveats of a plan that reads, and doesn't itself build, what other jobs have left wrong. */
export function inheritedCaveats(plan: Plan, leftovers: Leftover[], holdsBelowFailures: boolean): Caveat[] {
  const graph = new Graph(plan.graph);
  const planned = new Set(plan.planned);
  const read = graph.withAncestors(plan.planned);
  const isReadUnbuilt = (id: string): boolean => read.has(id) && !planned.has(id);
  const isTest = (id: string): boolean => graph.typeOf(id)?.endsWith("test") ?? false;
  const tests = [...new Set(leftovers.flatMap(({ nodes }) => nodes))].filter(
    (id) => isTest(id) && !planned.has(id) && graph.parentsOf(id).every((parent) => read.has(parent)),
  );
  // A test holds back whatever is below all its parents, and a unit test its model too.
  const below = listBelowEach(
    graph,
    tests.map((test) => graph.parentsOf(test)),
    {
      match: "all",
      isWanted: (id) => read.has(id) && !isTest(id),
      limit: 0,
    },
  );
  const blocking = new Set(
    tests.filter((id, index) => below[index]?.count || graph.typeOf(id) === "unit_test"),
  );
  const blocksPlan = (test: string): boolean => blocking.has(test);
  return leftovers
    .filter(({ target }) => target === undefined || target === plan.target)
    .filter(({ caveat }) => isGateId(caveat.unique_id) || graph.typeOf(caveat.unique_id) !== undefined)
    .filter(({ nodes }) =>
      nodes.some(graph.typeOf(nodes[0] ?? "")?.endsWith("test") ? blocksPlan : isReadUnbuilt),
    )
    .map(({ caveat, run, nodes }) => {
      const left_by = caveat.left_by ?? runId(run);
      if (caveat.kind === "failed-upstream") return { ...caveat, left_by, holds: holdsBelowFailures };
      const message = caveat.left_by ? caveat.message : `In the run ${left_by}: ${caveat.message}`;
      // This run judges a source for itself before it holds anything back.
      const holds = caveat.holds && !caveat.kind.endsWith("-source");
      return { ...caveat, left_by, message, holds, via: nodes.filter(isReadUnbuilt) };
    });
}
