// Waiting on a warehouse that only the job can query, on a virtual clock.
import { expect, test } from "vitest";
import { WarehouseError } from "../../functions/ports/warehouse.ts";
import { showError } from "../../functions/warehouse/dbt-show/errors.ts";
import { MIN_JOB_POLL_MS } from "../../functions/warehouse/deployed.ts";
import { lateSource, TICK, virtualPipeline } from "../support/virtual-pipeline.ts";

const scenario = { models: { early: [], late: ["source:late.p"] } };

/** `checks` has the minute of each query. */
function inJob(source: object, arrivals: Record<string, number>, config = {}) {
  const late_sources = [lateSource("p", { poll: { every: "1m", give_up_after: "1h" }, ...source })];
  const pipeline = virtualPipeline({ config: { late_sources, ...config }, scenario, arrivals });
  const open = pipeline.platform.warehouse;
  const checks: number[] = [];
  const state = { fault: undefined as Error | undefined };
  pipeline.platform.warehouse = async (settings) => ({
    inJob: { minPollMs: MIN_JOB_POLL_MS, hasCatalog: false },
    async query(query) {
      expect((await pipeline.context()).run.steps.readiness.status).toBe("running");
      checks.push(Math.round((pipeline.clock.nowMs() - Date.parse(TICK)) / 60_000));
      if (state.fault) throw state.fault;
      return (await open(settings)).query(query);
    },
  });
  return { pipeline, checks, state };
}

test("a source that is there already costs one job, and splits nothing", async () => {
  const { pipeline, checks } = inJob({}, { p: 0 });
  await pipeline.run();
  const { status, waits } = await pipeline.status();
  expect([status, waits[0].delayed, checks.length]).toEqual(["succeeded", false, 1]);
});

test("a gate and then a source are checked about every five minutes, however short poll.every is", async () => {
  const gates = [{ name: "g", ready_when: "g", poll: { every: "1m" } }];
  const { pipeline, checks } = inJob({}, { g: 12, p: 40 }, { gates });
  await pipeline.run();
  expect([(await pipeline.status()).status, pipeline.built]).toEqual(["succeeded", ["early", "late"]]);
  expect(checks.length).toBeLessThanOrEqual(11);
  expect(checks.at(-1)).toBeGreaterThanOrEqual(40);
  expect(checks.at(-1)).toBeLessThanOrEqual(47);
});

test("the longest wait's checks fit in the steps that its polls leave over", async () => {
  const billed = async (minutes) => {
    const { pipeline, checks } = inJob({ poll: { every: "1m", give_up_after: "90h" } }, { p: minutes });
    return [(await pipeline.run()).billedSteps, checks.length];
  };
  const [short, long] = [await billed(20), await billed(80)];
  const perCheck = (long[0] - short[0]) / (long[1] - short[1]);
  expect((60 / (long[1] - short[1])) * 500).toBeGreaterThanOrEqual(0.9 * 90 * 60);
  expect(perCheck * 556).toBeLessThan(100_000);
});

test("a source that was given up is checked again by a resume", async () => {
  const { pipeline } = inJob({ on_give_up: "publish" }, {});
  await pipeline.run();
  expect([(await pipeline.status()).status, pipeline.built]).toEqual(["degraded", ["early"]]);
  pipeline.arrivals.p = 0;
  await pipeline.run();
  expect([(await pipeline.status()).status, pipeline.built]).toEqual(["succeeded", ["early", "late"]]);
});

test.each([
  [true, "the check failed: no"],
  [false, "given up after 1h: the check failed: no"],
])("an error whose isPermanent is %s ends the wait with: %s", async (isPermanent, detail) => {
  const { pipeline, state } = inJob({}, { p: 0 });
  state.fault = new WarehouseError("other", "no", { isPermanent });
  await pipeline.run();
  expect(await pipeline.status()).toMatchObject({ status: "failed", waits: [{ detail }] });
});

test("a job that dies at its start keeps the wait's deadline", async () => {
  const { pipeline } = inJob({}, { p: 0 });
  const { jobs } = pipeline.platform;
  const run = jobs.start.bind(jobs);
  jobs.start = (name, request) => run(name, request.step === "readiness" ? {} : request);
  await pipeline.run();
  expect((await pipeline.status()).waits[0].detail).toMatch(
    /^given up after 1h: the check failed: It never started/,
  );
});

test.each([
  [
    "002003 (42S02): SQL compilation error:\n Object 'RAW.ORDERS' does not exist or not authorized.",
    "missing",
  ],
  ["[TABLE_OR_VIEW_NOT_FOUND] The table or view `raw`.`orders` cannot be found.", "missing"],
  ["Invalid object name 'raw.orders'.", "missing"],
  ["no such table: main.orders", "missing"],
  ["000904 (42000): SQL compilation error: invalid identifier 'DYA'", "permanent"],
  ['column "dya" of relation "orders" does not exist', "permanent"],
  ["250001 (08001): Failed to connect to DB. Incorrect username or password was specified.", "permanent"],
  ["Database 'RWA' does not exist or not authorized.", "permanent"],
  ['column "timeout" does not exist', "permanent"],
  ["Division by zero", "passing"],
  ["Connection reset by peer", "passing"],
  ["database is locked", "passing"],
])("through dbt, %j is %s", (text, expected) => {
  const { fault, isPermanent } = showError("any", `Runtime Error\n  Database Error\n    ${text}`);
  expect(fault === "missing" ? fault : isPermanent ? "permanent" : "passing").toBe(expected);
});
