import type { Command } from "commander";
import { backfillCommandSchema, resolveBackfill } from "../../functions/commands/backfill.ts";
import { servicesOf } from "../../functions/commands/run.ts";
import { configOf } from "../../functions/config/release.ts";
import { stopRun } from "../../functions/control/stop.ts";
import { countedNodes } from "../../functions/dbt/plan.ts";
import { UsageError } from "../../functions/lib/errors.ts";
import { count, listSome } from "../../functions/lib/text.ts";
import { backfillTime, releaseForBackfill } from "../../functions/runs/backfill.ts";
import { contextOf } from "../../functions/runs/context.ts";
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
import { Terminal } from "./print/terminal.ts";
import { type Cli, command, modeOf, parseOptions, print, type RunOptions } from "./shared/cli.ts";

interface BackfillOptions extends RunOptions {
  from: string;
  to: string;
  select: string[];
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

async function selectedNodes(
  { platform, project }: Pipeline,
  job: string,
  backfill: Backfill,
): Promise<string[]> {
  const config = configOf(releaseForBackfill(project.release, backfill));
  const plan = await parseAndPlan(platform, config, job, backfillTime(backfill.dates[0] ?? ""));
  return countedNodes(plan).map((id) => plan.graph[id]?.name ?? id);
}

export function registerBackfill(program: Command, cli: Cli): void {
  command(program, "backfill", "build a range of dates, and send nothing; the same command resumes it")
    .requiredOption("--from <date>", "the first date, as YYYY-MM-DD")
    .requiredOption("--to <date>", "the last date")
    .requiredOption("--select <selector...>", "what to build for each date; snapshots are left out")
    .option("--exclude <selector...>", "what to leave out")
    .option("--job <name>", "the job whose vars it takes (default: nightly)")
    .option("--label <text>", "a new label builds a range again that was backfilled before")
    .option("--mode <mode>", "prod, dry-run or simulate")
    .option("--plan", "show the dates and nodes, and build nothing")
    .option("--cloud", "run it in the deployed pipeline")
    .action(async (options: BackfillOptions) => {
      const { from, to, select, exclude, label } = options;
      const keys = parseOptions(backfillCommandSchema, {
        from,
        to,
        select,
        exclude,
        label,
        job: options.job,
        mode: options.mode,
      });
      const terminal = new Terminal(cli, options);
      const simulated = await simulationFor(options, modeOf(cli, options));
      const pipeline = await openPipeline(cli, options, terminal.log, simulated);
      const services = servicesOf(pipeline.platform, keys);
      const { job, backfill } = resolveBackfill(keys, pipeline.project.config, services.clock.nowMs());
      if (services.mode !== "simulate")
        await preflight(cli, pipeline, { writes: services.mode === "prod" && !options.plan });

      const before = await dateStates(services, job, backfill);
      const pending = before.filter((date) => !isBuilt(date)).map(({ run_date }) => run_date);
      const outline = `${job}: ${select.join(" ")} for ${count(before.length, "date")}, ${pending.length} still to build${pending.length > 0 ? `: ${listSome(pending)}` : ""}`;
      if (options.plan) {
        const nodes = pipeline.isLocal ? await selectedNodes(pipeline, job, backfill) : null;
        return print(cli, options, { job, dates: before, nodes }, () => [
          outline,
          ...(nodes ? [`For each date: ${listSome(nodes, 200)}`] : []),
        ]);
      }
      terminal.log({ severity: "INFO", message: outline });
      const note = await runToTheEnd(cli, pipeline, services, job, { command: "backfill", ...keys });

      const dates = await dateStates(services, job, backfill);
      const stuck = dates.find((date) => !isBuilt(date));
      const run = stuck && (await readRun(services, { job, ...backfillTime(stuck.run_date) }));
      if (run?.halt?.bad_config) throw new UsageError(run.halt.reason);
      const view = run && {
        ...(await inspectRun(contextOf(services, refOf(run), run))),
        resume_command: "the same command",
      };
      const status = stuck ? (view?.status ?? "failed") : "succeeded";
      const again =
        pending.length === 0 ? " They were built before; give a new --label to build them again." : "";
      print(cli, options, { job, status, dates, failures: view?.failures ?? [], note }, () => [
        `${dates.filter(isBuilt).length} of ${count(dates.length, "date")} built.${again}`,
        ...(stuck ? [note ?? `It stopped at ${stuck.run_date}.`] : []),
        ...(view?.path ? alertLines(view) : []),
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
    return (await pipeline.ended(reply)).message;
  } finally {
    await stopping;
    releaseSignals?.();
    await pipeline.close();
  }
}
