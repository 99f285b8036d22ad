// How `sunup status --json` grows with the project when every test of the first layer fails: for the night that
// failed, and for an hourly job that reads below those tests.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { jobSettings } from "../../functions/config/job-settings.ts";
import { configOf } from "../../functions/config/release.ts";
import { blankRecord, takeOver } from "../../functions/control/ownership.ts";
import type { ProjectGraph } from "../../functions/dbt/graph.ts";
import { invocationFormat } from "../../functions/dbt/ledger.ts";
import { makePlan, type Plan, planFormat } from "../../functions/dbt/plan.ts";
import { planKey, requireBuildState } from "../../functions/runs/build-state.ts";
import { checkUpstream, recordLeftovers } from "../../functions/runs/caveats/upstream.ts";
import { contextOf, type RunContext } from "../../functions/runs/context.ts";
import { invocationKey, recordKey } from "../../functions/runs/keys.ts";
import { refOf, runFormat } from "../../functions/runs/record.ts";
import { requestFor } from "../../functions/runs/request.ts";
import { servicesFor } from "../../functions/runs/services.ts";
import { inspectRun } from "../../functions/status/with-forecast.ts";
import { writeDocument } from "../../functions/store/documents.ts";
import { asTimes, atMost, type Benchmark, median } from "./benchmark.ts";
import { quietPlatform } from "./platform.ts";

const TIME = "2026-01-31T09:00:00.000Z";
const LAYERS = 10;
const CONFIG = {
  dbt: { project_dir: "." },
  on_failure: "build-unaffected",
  jobs: [{ name: "hourly", cron: "0 * * * *", select: "tag:hourly" }],
};

const modelId = (layer: number, index: number): string => `model.bench.m${layer}_${index}`;

/**
 * Every model of the second layer reads one shared model, and the third has a model that reads half of the second,
 * so that a failure's descendants grow with the project. Every third test is over two models.
 */
function projectOf(size: number): ProjectGraph {
  const width = size / (LAYERS + 2);
  const graph: ProjectGraph = {};
  const add = (id: string, parents: string[]): void => {
    const [type = "", , name = ""] = id.split(".");
    graph[id] = { type, name, parents: [...new Set(parents)], tags: [], traits: [] };
  };
  const indexes = Array.from({ length: width }, (_, index) => index);
  for (let layer = 0; layer < LAYERS; layer++) {
    for (const index of indexes) {
      const isWide = layer === 2 && index === 0;
      const above = isWide ? indexes.filter((one) => one % 2 === 0) : [index, (index + 1) % width, 0];
      add(modelId(layer, index), layer === 0 ? [] : above.map((parent) => modelId(layer - 1, parent)));
    }
  }
  for (const index of indexes) {
    const tested = index % 3 === 0 ? [index, (index + 7) % width] : [index];
    add(
      `test.bench.t${index}`,
      tested.map((parent) => modelId(0, parent)),
    );
    add(index % 5 === 0 ? `exposure.bench.e${index}` : `test.bench.last${index}`, [
      modelId(LAYERS - 1, index),
    ]);
  }
  return graph;
}

/** What to time for each job. Each gives the JSON that `status` prints. */
async function runsOf(configDir: string, size: number): Promise<Record<string, () => Promise<string>>> {
  const platform = quietPlatform(configDir, CONFIG);
  const [services, release] = [servicesFor(platform, "prod"), await platform.currentRelease()];
  const storeRun = async (job: string, plan: Plan, built: string[]): Promise<RunContext> => {
    const name = { job, scheduled_at: TIME, run_date: TIME.slice(0, 10) };
    const request = requestFor(name, { by: "bench", publishedAt: TIME, fromScheduler: true });
    const run = blankRecord(services, request, release);
    const takeover = {
      request,
      execution: "bench",
      release,
      job: jobSettings(configOf(release), job),
    };
    takeOver(run, takeover, { now: TIME, emit: () => undefined });
    run.status = built.length > 0 ? "failed" : "degraded";
    run.ended_at = TIME;
    run.plan = { attempt: 1, invocation: "plan" };
    await writeDocument(services.store, planKey(run, 1), planFormat, plan);
    if (built.length > 0) {
      run.ledger.push({ kind: "build", key: "1" });
      const reports = built.map((id) => [
        id,
        id.startsWith("test.") ? { status: "fail", message: "Got 1 result" } : { status: "success" },
      ]);
      await writeDocument(services.store, invocationKey(run, "1"), invocationFormat, {
        ...{ key: "1", dbt_invocation_id: null, intended: plan.planned, fault: null },
        ...{ nodes: Object.fromEntries(reports), started_at: TIME, saved_at: TIME, ended_at: TIME },
      });
    }
    await writeDocument(services.store, recordKey(run), runFormat, run);
    return contextOf(services, refOf(run), run);
  };
  const graph = projectOf(size);
  const idsLike = (pattern: RegExp): string[] => Object.keys(graph).filter((id) => pattern.test(id));
  const night = await storeRun("nightly", makePlan(graph, undefined, []), idsLike(/\.(m0_|t)\d+$/));
  await recordLeftovers(night, await requireBuildState(services.store, night.run));
  const hourlyPlan = makePlan(graph, new Set(idsLike(/\.m[5-9]_\d+$/)), []);
  const hourly = await storeRun("hourly", hourlyPlan, []);

  const status = async (context: RunContext, list: "failures" | "caveats"): Promise<string> => {
    const view = await inspectRun(context);
    if (view[list].length !== size / (LAYERS + 2))
      throw new Error(`The run has ${view[list].length} ${list}.`);
    return JSON.stringify(view, null, 2);
  };
  return {
    "the failed night": () => status(night, "failures"),
    "an hourly job below it": async () => {
      await checkUpstream(hourly, hourlyPlan);
      return status(hourly, "caveats");
    },
  };
}

/** Processor time, since on a busy machine the longer of two tries waits more than its share. */
async function cpuMs(work: () => Promise<unknown>): Promise<number> {
  const before = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1000;
}

export const run: Benchmark = async (print, rounds = 7) => {
  const folders = [
    mkdtempSync(join(tmpdir(), "sunup-bench-")),
    mkdtempSync(join(tmpdir(), "sunup-bench-")),
  ] as const;
  try {
    const [small, large] = [await runsOf(folders[0], 3000), await runsOf(folders[1], 30_000)];
    const results = [];
    for (const [what, few] of Object.entries(small)) {
      const many = large[what] ?? few;
      const [fewBytes, manyBytes] = [(await few()).length, (await many()).length];
      // Alternately, so that a change in the machine's load falls on both.
      const pairs: [number, number][] = [];
      while (pairs.length < rounds) pairs.push([await cpuMs(few), await cpuMs(many)]);
      const [fewMs, manyMs] = [median(pairs.map(([ms]) => ms)), median(pairs.map(([, ms]) => ms))];
      print(
        `${what}: ${manyMs.toFixed(0)} ms against ${fewMs.toFixed(0)} ms, ${manyBytes} bytes against ${fewBytes}`,
      );
      results.push(
        atMost(`time for 30,000 nodes over 3,000, ${what}`, manyMs / fewMs, 15, asTimes),
        atMost(`JSON for 30,000 nodes over 3,000, ${what}`, manyBytes / fewBytes, 15, asTimes),
      );
    }
    return results;
  } finally {
    for (const folder of folders) rmSync(folder, { recursive: true, force: true });
  }
};
