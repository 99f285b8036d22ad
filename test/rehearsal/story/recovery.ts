// The pull request is merged and deployed, the run is resumed, and a job follows it.
import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { NodeExplanation } from "../../../functions/features/why/explain.ts";
import { gcsStore } from "../../../functions/gcp/store.ts";
import type { LogEntry } from "../../../functions/ports/log.ts";
import { lastGoodManifestKey } from "../../../functions/runs/keys.ts";
import type { RunRecord } from "../../../functions/runs/record.ts";
import type { RunView } from "../../../functions/status/view.ts";
import type { JobExecution } from "../../stand-ins/cloud-run.ts";
import { deploy, publish, query, sunup } from "../operator.ts";
import { executionsEnd, LATE_MODEL, type Rehearsal } from "./rehearsal.ts";

/** `JOB MODEL` for each model that dbt began to build, from the structured log. */
function modelsStarted({ output }: JobExecution): string[] {
  const entries = output.map((line): LogEntry => JSON.parse(line));
  const starts = entries.filter(({ message }) => / START sql /.test(message));
  assert(starts.every(({ severity, run }) => severity === "INFO" && run));
  return starts.map(({ run, node }) => `${run?.split("/")[0]} ${node?.replace("model.rehearsal.", "")}`);
}

export async function mergeAndResume(night: Rehearsal, run: RunRecord): Promise<void> {
  const { stage, configFile, github, yesterday } = night;
  night.section("The pull request is merged and deployed.");
  const patched = github.fileOn(github.pulls[0]?.head ?? "", LATE_MODEL) ?? "";
  await writeFile(join(configFile, "..", LATE_MODEL), patched);
  const fixed = await deploy(stage, configFile);
  assert.equal(stage.workflows.executions.length, 3, "Nothing may follow a failed run.");

  night.section("The command is published again. The run builds what it owes, and the other job follows.");
  const jobsBefore = stage.cloudRun.executions.length;
  await publish(stage, JSON.stringify({ command: "run", run_date: run.run_date }));
  await executionsEnd(night, 5);
  const jobs = stage.cloudRun.executions.slice(jobsBefore);
  assert(jobs.every(({ job }) => job === fixed.job_name));
  assert.deepEqual(jobs.flatMap(modelsStarted), ["nightly forecast", "exports total_revenue"]);
  assert.deepEqual(await query(stage, "SELECT * FROM analytics.forecast ORDER BY 1, 2"), [
    [yesterday, "1", "31"],
    [yesterday, "2", "42"],
    [run.run_date, "1", "33"],
    [run.run_date, "2", "45"],
    [run.run_date, "3", "57"],
  ]);
  const { output: follower } = await sunup<RunView>(stage, configFile, "status", "--job", "exports");
  assert.deepEqual([follower.status, follower.run_date], ["succeeded", run.run_date]);
}

export async function askOnceMore(night: Rehearsal, run: RunRecord): Promise<RunView> {
  const { stage, configFile } = night;
  night.section("`sunup run --cloud` asks once more, and nothing is left to do.");
  const jobsBefore = stage.cloudRun.executions.length;
  const { code, output: view } = await sunup<RunView>(stage, configFile, "run", "--date", run.run_date);
  assert.deepEqual([code, view.status, view.path], [0, "succeeded", "partial_plus_projection"]);
  assert.deepEqual(view.nodes, { planned: 5, succeeded: 5, failed: 0, unbuilt: 0, warned: 0, reused: 0 });
  const { output: why } = await sunup<NodeExplanation>(stage, configFile, "why", "forecast");
  assert.deepEqual([why.outcome, why.run_date], ["built", run.run_date]);
  assert.equal(stage.cloudRun.executions.length, jobsBefore);
  assert(await gcsStore(stage.cloud).read(lastGoodManifestKey(run.job)));
  return view;
}
