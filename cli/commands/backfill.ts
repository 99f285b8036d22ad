import type { Command } from "commander";
import {
  backfillCommandSchema,
  beyondLimitNote,
  NOTHING_MISSING,
  resolveBackfill,
} from "../../functions/commands/backfill.ts";
import { servicesOf } from "../../functions/commands/run.ts";
import { configOf } from "../../functions/config/release.ts";
import { stopRun } from "../../functions/control/stop.ts";
import type { Caveat } from "../../functions/dbt/caveat.ts";
import { divideBackfill, refuseCurrentState } from "../../functions/dbt/dates/backfill-plan.ts";
import { dateRanges, dayOf, rangesText } from "../../functions/dbt/dates/spans.ts";
import { UsageError } from "../../functions/lib/errors.ts";
import { count, listSome } from "../../functions/lib/text.ts";
import { backfillTime, releaseForBackfill } from "../../functions/runs/backfill.ts";
import { loadBuildState, pendingWorkOf } from "../../functions/runs/build-state.ts";
import { contextOf } from "../../functions/runs/context.ts";
import { behindCaveats, fillCommand } from "../../functions/runs/dates/caveats.ts";
import { buildsAll, presentOf } from "../../functions/runs/dates/present.ts";
import { refuseShortRange } from "../../functions/runs/dates/range.ts";
import { readDates } from "../../functions/runs/dates/record.ts";
import { SKIPPED_SUFFIX } from "../../functions/runs/dates/results.ts";
import { findRun } from "../../functions/runs/job-state.ts";
import { hasData, type RunRecord, refOf } from "../../functions/runs/record.ts";
import type { Backfill } from "../../functions/runs/request.ts";
import type { Services } from "../../functions/runs/services.ts";
import { readRun } from "../../functions/runs/update.ts";
import { alertLines } from "../../functions/status/notices.ts";
import { inspectRun } from "../../functions/status/with-forecast.ts";
import { parseAndPlan } from "../local/parse-project.ts";
import { openPipeline } from "./pipeline/open.ts";
import type { Pipeline } from "./pipeline/pipeline.ts";
import { preflight } from "./pipeline/preflight.ts";
import { simulationFor } from "./pipeline/simulate.ts";
import { type BackfillOutline, outlineBackfill, outlineLines } from "./print/dates.ts";
import { Terminal } from "./print/terminal.ts";
import { type Cli, command, modeOf, parseOptions, print, type RunOptions } from "./shared/cli.ts";

interface BackfillOptions extends RunOptions {
  from?: string;
  to?: string;
  select?: string[];
  missing?: boolean;
  force?: boolean;
  exclude?: string[];
  label?: string;
  plan?: boolean;
}

interface DateState {
  run_date: string;
  status: RunRecord["status"] | "owed";
}

async function dateStates(services: Services, job: string, { dates }: Backfill): Promise<DateState[]> {
  const states: DateState[] = [];
  for (const run_date of dates) {
    const run = await readRun(services, { job, ...backfillTime(run_date) });
    states.push({ run_date, status: run?.status ?? "owed" });
  }
  return states;
}

const isBuilt = ({ status }: DateState): boolean => status !== "owed" && hasData(status);

async function outlineOf(
  { platform, project }: Pipeline,
  services: Services,
  job: string,
  backfill: Backfill,
): Promise<BackfillOutline> {
  const config = configOf(releaseForBackfill(project.release, backfill));
  const time = backfillTime(backfill.dates[0] ?? String(backfill.last_run_at).slice(0, 10));
  const plan = await parseAndPlan({ ...platform, log: () => undefined }, config, job, time);
  const models = plan.planned.filter((id) => !plan.graph[id]?.type.endsWith("test"));
  if (await buildsAll(services, job, backfill))
    return outlineBackfill(plan, { dated: models, inputs: [], first: [], last: [], leftOut: [] });
  const parts = divideBackfill(plan);
  if (!backfill.missing) refuseCurrentState(plan, parts, backfill.select);
  await refuseShortRange(services, plan, parts.dated, backfill);
  return outlineBackfill(plan, parts);
}

interface BackfillFindings {
  /** The dates that each model already held, by its name. */
  skipped: Record<string, string[]>;
  caveats: Caveat[];
  unrestored: string[];
}

async function findingsOf(services: Services, runs: RunRecord[]): Promise<BackfillFindings> {
  const findings: BackfillFindings = { skipped: {}, caveats: [], unrestored: [] };
  for (const run of runs) {
    const state = await loadBuildState(services.store, run);
    if (!state) continue;
    const { caveats } = pendingWorkOf(contextOf(services, refOf(run), run), state);
    findings.caveats.push(...caveats.filter(({ degrades }) => degrades));
    for (const [id, { invocation }] of state.ledger.nodes) {
      const { name = id, dates } = state.plan.graph[id] ?? {};
      const wasHeld =
        invocation?.endsWith(SKIPPED_SUFFIX) && !caveats.some(({ unique_id }) => unique_id === id);
      if (wasHeld && dates?.kind === "by-date")
        findings.skipped[name] = [...(findings.skipped[name] ?? []), run.run_date];
    }
    if (run !== runs.findLast(({ plan }) => plan)) continue;
    const record = await readDates(services.store, state.plan.target);
    findings.caveats.push(...behindCaveats(record, state.plan, Object.keys(record.models)));
    findings.unrestored = Object.values(record.unrestored).map(({ name }) => name);
  }
  return findings;
}

function findingLines({ skipped, caveats, unrestored }: BackfillFindings, job: string): string[] {
  const messages = [...new Set(caveats.map(({ message }) => message))];
  return [
    ...Object.entries(skipped).map(
      ([name, dates]) =>
        `Skipped: ${name} already held ${rangesText(dateRanges(dates.map(dayOf)))}. --force would append again.`,
    ),
    ...messages.slice(0, 10),
    ...(messages.length > 10 ? [`And ${count(messages.length - 10, "more caveat")}.`] : []),
    ...(unrestored.length > 0
      ? [`Not current: ${listSome(unrestored)}. To restore that: ${fillCommand(job)}`]
      : []),
  ];
}

export function registerBackfill(program: Command, cli: Cli): void {
  command(program, "backfill", "build a range of dates, and send nothing; the same command resumes it")
    .option("--from <date>", "the first date, as YYYY-MM-DD")
    .option("--to <date>", "the last date")
    .option(
      "--select <selector...>",
      "the dated models to build for each date, and what to build once after them",
    )
    .option("--missing", "build the dates that dated models lack, in place of --from, --to and --select")
    .option("--force", "append a date that a model already holds")
    .option("--exclude <selector...>", "what to leave out")
    .option("--job <name>", "the job whose vars it takes (default: nightly)")
    .option("--label <text>", "a new label builds a range again that was backfilled before")
    .option("--mode <mode>", "prod, dry-run or simulate")
    .option("--plan", "show what would be built and why, and build nothing")
    .option("--cloud", "run it in the deployed pipeline")
    .action(async (options: BackfillOptions) => {
      const { from, to, select, exclude, label, missing, force } = options;
      const keys = parseOptions(backfillCommandSchema, {
        from,
        to,
        select,
        exclude,
        label,
        missing,
        force,
        job: options.job,
        mode: options.mode,
      });
      const terminal = new Terminal(cli, options);
      const simulated = await simulationFor(options, modeOf(cli, options));
      const pipeline = await openPipeline(cli, options, terminal.log, simulated);
      const services = servicesOf(pipeline.platform, keys);
      const { config } = pipeline.project;
      const real = servicesOf(pipeline.platform, { mode: "prod" });
      const resolved = await resolveBackfill(real, keys, config, services.clock.nowMs());
      if (!resolved) {
        await pipeline.close();
        const nothing = { job: null, status: "succeeded", dates: [], failures: [], note: NOTHING_MISSING };
        return print(cli, options, nothing, () => [NOTHING_MISSING]);
      }
      const { job, backfill } = resolved;
      if (services.mode !== "simulate")
        await preflight(cli, pipeline, { writes: services.mode === "prod" && !options.plan });

      const before = await dateStates(services, job, backfill);
      const pending = before.filter((date) => !isBuilt(date)).map(({ run_date }) => run_date);
      const outline = `${job}: ${listSome(backfill.select)} for ${count(before.length, "date")}, ${pending.length} still to build${pending.length > 0 ? `: ${listSome(pending)}` : ""}`;
      if (options.plan) {
        const parts = pipeline.isLocal ? await outlineOf(pipeline, services, job, backfill) : undefined;
        const built = parts && [...parts.at_start, ...parts.each_date, ...parts.at_end];
        const nodes = built ? [...new Set(built.map(({ name }) => name))] : null;
        const { run_date: present } = await presentOf(services, config, backfill);
        return print(cli, options, { job, dates: before, nodes, ...parts, present }, () => [
          outline + beyondLimitNote(resolved),
          ...(parts ? outlineLines(parts, present) : []),
        ]);
      }
      terminal.log({ severity: "INFO", message: outline });
      const note = await runToTheEnd(cli, pipeline, services, job, { command: "backfill", ...keys });

      const dates = await dateStates(services, job, backfill);
      const times = [
        ...backfill.dates.map((date) => backfillTime(date).scheduled_at),
        String(backfill.last_run_at),
      ];
      const runs: RunRecord[] = [];
      for (const scheduled_at of times)
        runs.push(...[(await readRun(services, { job, scheduled_at })) ?? []].flat());
      const run = runs.find(({ status }) => !hasData(status));
      const stuck = dates.find((date) => !isBuilt(date)) ?? run;
      if (run?.halt?.bad_config) throw new UsageError(run.halt.reason);
      const view = run && {
        ...(await inspectRun(contextOf(services, refOf(run), run))),
        resume_command: "the same command",
      };
      const findings = await findingsOf(services, runs);
      const status = stuck
        ? (view?.status ?? "failed")
        : findings.caveats.length > 0
          ? "degraded"
          : "succeeded";
      const again =
        pending.length === 0 && dates.length > 0
          ? " They were built before; give a new --label to build them again."
          : "";
      print(cli, options, { job, status, dates, failures: view?.failures ?? [], note, ...findings }, () => [
        dates.length === 0
          ? `${stuck ? "Did not restore" : "Restored"} ${listSome(backfill.select)}.`
          : `${dates.filter(isBuilt).length} of ${count(dates.length, "date")} built${status === "degraded" ? ", with the caveats below" : ""}.${again}${beyondLimitNote(resolved)}`,
        ...(stuck ? [note ?? `It stopped at ${stuck.run_date}.`] : []),
        ...(view?.path ? alertLines(view) : []),
        ...findingLines(findings, keys.job),
      ]);
      if (stuck && status !== "running") cli.exitWith(1);
    });
}

/** Returns why the workflow declined its last date, if it did. */
async function runToTheEnd(
  cli: Cli,
  pipeline: Pipeline,
  services: Services,
  job: string,
  message: Record<string, unknown>,
): Promise<string | undefined> {
  const reply = await pipeline.send(message);
  const stop = async (signal: string): Promise<void> => {
    await services.executions.cancel(reply.execution ?? "");
    const run = await findRun(services, { job });
    if (run && run.owner.execution === reply.execution)
      await stopRun(services, run, { status: "cancelled", reason: `Stopped by ${signal}.` });
  };
  let stopping: Promise<void> | undefined;
  const onSignal = (signal: string): void => {
    stopping ??= stop(signal);
    // It is awaited below, which may be long after it has failed.
    stopping.catch(() => undefined);
  };
  const releaseSignals = pipeline.isLocal ? cli.onInterrupt(onSignal) : undefined;
  try {
    return reply.execution ? (await pipeline.ended(reply)).message : reply.message;
  } finally {
    await stopping;
    releaseSignals?.();
    await pipeline.close();
  }
}
