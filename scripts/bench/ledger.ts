// How planning and folding the ledger grow with the project.
import { retrySchema } from "../../functions/config/retry.ts";
import type { ProjectGraph } from "../../functions/dbt/graph.ts";
import { foldLedger, type LedgerRecord } from "../../functions/dbt/ledger.ts";
import { whatIsOwed } from "../../functions/dbt/owed.ts";
import { makePlan } from "../../functions/dbt/plan.ts";
import { atMost, type Benchmark, median, medianMs } from "./benchmark.ts";

const TIME = "2026-01-31T09:00:00.000Z";
const policy = { retry: retrySchema.parse({}), on_failure: "build-unaffected" } as const;

/** Twelve layers of models with two parents each, and a test on every third. */
function graphOf(nodes: number): ProjectGraph {
  const graph: ProjectGraph = {};
  const add = (type: string, name: string, parents: string[]): void => {
    graph[`${type}.bench.${name}`] = { type, name, parents, tags: [], traits: [] };
  };
  const models = nodes * 0.75;
  const width = Math.floor(models / 60) * 5;
  for (const name of ["raw.early", "raw.late"]) add("source", name, []);
  for (let index = 0; index < models; index++) {
    const above = [index - width, index - width - 5]
      .filter((parent) => parent >= 0)
      .map((parent) => `model.bench.m${parent}`);
    add(
      "model",
      `m${index}`,
      above.length > 0 ? above : [`source.bench.raw.${index % 5 === 0 ? "late" : "early"}`],
    );
    if (index % 3 === 0) add("test", `t${index}`, [`model.bench.m${index}`]);
  }
  return graph;
}

/** Plans, builds the early half with one failure in a hundred, and asks what is owed once the source is there. */
function planAndFold(graph: ProjectGraph): void {
  const plan = makePlan(graph, undefined, [{ name: "late", holds: ["source:raw.late"] }]);
  const intended = whatIsOwed(plan, foldLedger([]), ["late"], policy).build;
  const reports = intended.map((id, index) => [
    id,
    index % 100 === 0 ? { status: "error", message: "Syntax error: x" } : { status: "success" },
  ]);
  const times = { started_at: TIME, saved_at: TIME, ended_at: TIME };
  const invocation = {
    key: "1",
    dbt_invocation_id: null,
    intended,
    nodes: Object.fromEntries(reports),
    fault: null,
    ...times,
  };
  const records: LedgerRecord[] = [{ kind: "build", invocation, live: false }];
  whatIsOwed(plan, foldLedger(records), [], policy);
}

export const run: Benchmark = async (print) => {
  const [small, large] = [JSON.stringify(graphOf(3000)), JSON.stringify(graphOf(30_000))];
  // Each try gets a graph fresh from JSON, as a step does.
  const costMs = (text: string): Promise<number> => {
    const graph = JSON.parse(text);
    return medianMs(1, () => planAndFold(graph));
  };
  const [smallMs, largeMs]: [number[], number[]] = [[], []];
  for (let round = 0; round < 21; round++) {
    smallMs.push(await costMs(small));
    largeMs.push(await costMs(large));
  }
  print(`3,000 nodes: ${median(smallMs).toFixed(0)} ms; 30,000 nodes: ${median(largeMs).toFixed(0)} ms`);
  return [
    atMost(
      "Planning and folding 30,000 nodes against 3,000",
      median(largeMs) / median(smallMs),
      15,
      (value) => `${value.toFixed(1)} times`,
    ),
  ];
};
