import fc from "fast-check";
import { expect, test } from "vitest";
import { retrySchema } from "../../functions/config/retry.ts";
import { foldLedger, outcomeOf } from "../../functions/dbt/ledger.ts";
import { computePendingWork } from "../../functions/dbt/pending-work.ts";
import { countedNodes, makePlan } from "../../functions/dbt/plan.ts";
import { ancestorsOf, arbitraryGraph, oneBuild } from "../support/dbt-oracle.ts";

const retry = retrySchema.parse({ attempts: 3, backoff: "0" });
const LATE = ["a", "b"].map((name) => ({ name, holds: [`source:raw.${name}`] }));
const FATES = [
  ...Array(12).fill("fine"),
  "unselected",
  "unselected",
  "permanent",
  "flaky",
  "flaky",
  "always-transient",
];

const arbitraryNight = fc.record({
  graph: arbitraryGraph,
  fates: fc.array(fc.constantFrom(...FATES), { minLength: 40, maxLength: 40 }),
  /** After how many turns of the loop each late source lands. */
  arrivals: fc.tuple(fc.nat(3), fc.nat(3)),
  on_failure: fc.constantFrom("halt", "build-unaffected"),
});

/** Turns the build loop against the oracle's dbt until it ends. */
function playNight({ graph, fates, arrivals, on_failure }) {
  const ids = Object.keys(graph);
  const fateOf = (id) => (graph[id].materialized === "ephemeral" ? "fine" : fates[ids.indexOf(id)]);
  const plan = makePlan(graph, new Set(ids.filter((id) => fateOf(id) !== "unselected")), LATE);
  const records = [];
  const tries = {};
  const successes = {};
  const failsNow = (id) =>
    ["permanent", "always-transient"].includes(fateOf(id)) || (fateOf(id) === "flaky" && !tries[id]);

  for (let turn = 0; ; turn++) {
    expect(turn, "the loop ends").toBeLessThan(100);
    const closed = LATE.filter((_, index) => arrivals[index] > turn).map(({ name }) => name);
    const ledger = foldLedger(records);
    const pending = computePendingWork(plan, ledger, closed, { retry, on_failure });
    if (pending.build.length === 0) {
      if (pending.halted || closed.length === 0) return { plan, ledger, pending, fateOf, tries, successes };
      continue;
    }
    const nodes = {};
    for (const [id, status] of Object.entries(oneBuild(graph, pending.build, failsNow))) {
      const message = fateOf(id) === "permanent" ? "Syntax error: x" : "503 Service Unavailable";
      const isFailure = status === "error" || status === "fail";
      nodes[id] = isFailure ? { status: fateOf(id) === "permanent" ? status : "error", message } : { status };
      if (status === "skipped" || graph[id].materialized === "ephemeral") continue;
      expect(
        ancestorsOf(graph, id).filter((above) => closed.includes(above.at(-1))),
        `${id} ran early`,
      ).toEqual([]);
      tries[id] = (tries[id] ?? 0) + 1;
      if (status === "success") successes[id] = (successes[id] ?? 0) + 1;
    }
    const time = "2026-01-31T09:00:00.000Z";
    const invocation = {
      key: `${turn}`,
      intended: pending.build,
      nodes,
      fault: null,
      started_at: time,
      saved_at: time,
      ended_at: time,
    };
    records.push({ kind: "build", invocation, live: false });
  }
}

test("the loop ends, and builds what one dbt build would, each node once and none early", () => {
  const seen = { heldBack: 0, complete: 0 };
  fc.assert(
    fc.property(arbitraryNight, (night) => {
      const { plan, ledger, pending, fateOf, tries, successes } = playNight(night);
      const isDoomed = (id) => ["permanent", "always-transient"].includes(fateOf(id));
      const expected = oneBuild(night.graph, plan.planned, isDoomed);
      const wouldBuild = countedNodes(plan).filter((id) => expected[id] === "success");
      const built = countedNodes(plan).filter((id) => outcomeOf(ledger, id) === "succeeded");
      const isClean = wouldBuild.length === countedNodes(plan).length;

      expect(pending.complete).toBe(isClean);
      if (night.on_failure === "build-unaffected" || isClean) expect(built).toEqual(wouldBuild);
      else expect(wouldBuild).toEqual(expect.arrayContaining(built));
      expect(Object.entries(successes).filter(([, times]) => times > 1)).toEqual([]);
      for (const [id, times] of Object.entries(tries))
        expect(times, id).toBeLessThanOrEqual(fateOf(id) === "permanent" ? 1 : 3);
      seen[isClean ? "complete" : "heldBack"]++;
    }),
    { seed: 20260131, numRuns: 1000 },
  );
  expect(Math.min(seen.heldBack, seen.complete)).toBeGreaterThan(50);
});
