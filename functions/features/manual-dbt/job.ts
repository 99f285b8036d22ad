// A manual run's job: dbt under the lock, between two counts of the rows.
import { configOf } from "../../config/release.ts";
import { isGoodStatus } from "../../dbt/ledger.ts";
import { DbtSession } from "../../dbt/process/session.ts";
import { readRunResults } from "../../dbt/run-results.ts";
import { messageOf } from "../../lib/errors.ts";
import type { JobProcess } from "../../ports/compute.ts";
import type { Platform } from "../../ports/platform.ts";
import { recordManualAppends } from "../../runs/appends/manual.ts";
import { clearLeftovers } from "../../runs/caveats/upstream.ts";
import { recordManualDates } from "../../runs/dates/manual.ts";
import { releaseDbtLock, takeDbtLock } from "../../runs/dbt-lock.ts";
import { forgetManualBuilds } from "../../runs/reuse/manual.ts";
import { type Services, servicesFor } from "../../runs/services.ts";
import { lockHolderOf, sessionOf } from "../../tasks/dbt-session.ts";
import type { TaskOutcome } from "../../tasks/record.ts";
import { configFor, readArguments } from "./arguments.ts";
import { type ManualTask, manualTasks } from "./record.ts";
import { RowCounter } from "./row-counts.ts";
import { SelectionWatcher } from "./selection.ts";

const BUILDS = ["build", "run", "test", "seed", "snapshot"];

async function runDbt(
  services: Services,
  task: ManualTask,
  signal: AbortSignal,
): Promise<TaskOutcome<ManualTask>> {
  const given = readArguments(task.args, { restricted: false });
  const config = configFor(configOf(task.release), given);
  const counter = new RowCounter(given.args, () => services.warehouse(config));
  return DbtSession.with(sessionOf(services, task, config.dbt, signal), async (dbt) => {
    await counter.countBefore(dbt);
    const selection = new SelectionWatcher(given.args);
    const outcome = await dbt.run({ kind: "custom", args: given.args }, selection.onEvent);
    const ending = { exit_code: outcome.code, warnings: counter.warnings };
    // A job that is told to stop has seconds left.
    if (signal.aborted && outcome.code !== 0)
      return { ...ending, status: "cancelled", detail: "dbt was told to stop." };
    for (const name of ["run_results.json", "manifest.json", "sources.json"]) await dbt.keep(outcome, name);
    // A compile also reports success, for nodes that it never built.
    const results = await readRunResults(outcome.targetPath);
    const isOwnBuild =
      config.dbt.target === configOf(task.release).dbt.target && BUILDS.includes(String(results?.args.which));
    const good = isOwnBuild ? results?.results.filter(({ status }) => isGoodStatus(status)) : [];
    if (good?.length) await clearLeftovers(services, new Set(good.map(({ unique_id }) => unique_id)));
    if (isOwnBuild && results) {
      await recordManualAppends(services, outcome.targetPath, results);
      await recordManualDates(services, config, results, task.run_date);
      await forgetManualBuilds(services, results);
    }
    const row_counts = await counter.countAfter(outcome);
    if (outcome.code === 0) {
      const { warnings, ...verdict } = selection.verdict();
      return { ...ending, ...verdict, row_counts, warnings: [...warnings, ...counter.warnings] };
    }
    const detail = outcome.fault?.message ?? `dbt exited with ${outcome.code}. See its log.`;
    return { ...ending, row_counts, status: "failed", detail };
  });
}

export async function runManualDbt(platform: Platform, id: string, job: JobProcess): Promise<void> {
  const services = servicesFor(platform, "prod");
  const tasks = manualTasks(services);
  const task = await tasks.claim(id, job.handle);
  if (!task) return;

  const holder = lockHolderOf(task, job.handle);
  const attempt = async (): Promise<TaskOutcome<ManualTask>> => {
    const other = await takeDbtLock(services, holder);
    if (other && task.override === null)
      return { status: "blocked", detail: `Another dbt has started since the checks: ${other.purpose}.` };
    const ending = await runDbt(services, task, job.signal);
    const beside = other ? [`By override, it ran beside another dbt: ${other.purpose}.`] : [];
    return { ...ending, warnings: [...beside, ...(ending.warnings ?? [])].map(services.redact) };
  };
  const ending = await attempt().catch(
    (error): TaskOutcome<ManualTask> => ({
      status: job.signal.aborted ? "cancelled" : "failed",
      detail: messageOf(error),
    }),
  );
  // The lock also falls free when this job ends.
  await releaseDbtLock(services, holder.id).catch(() => undefined);
  const by = ending.status === "cancelled" && (await tasks.read(id))?.stopped_by;
  await tasks.end(
    id,
    by ? { ...ending, detail: `Stopped by ${by}. What dbt had built by then stays.` } : ending,
  );
}
