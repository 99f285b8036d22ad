import type { Command } from "commander";
import { jobSettings } from "../../functions/config/job-settings.ts";
import { countedNodes, type Plan } from "../../functions/dbt/plan.ts";
import { resolveTick } from "../../functions/runs/ticks.ts";
import { beginWaits } from "../../functions/runs/waits.ts";
import { count, listSome } from "../../functions/text.ts";
import { parseAndPlan } from "../local/parse-project.ts";
import { type Cli, command, print, type RunOptions, selectorOf } from "./cli.ts";
import { openPipeline } from "./pipeline.ts";
import { preflight } from "./preflight.ts";

function describeNodes(plan: Plan, ids: string[]): string {
  const names = ids.flatMap((id) =>
    plan.graph[id]?.type.endsWith("test") ? [] : (plan.graph[id]?.name ?? id),
  );
  return `${count(ids.length, "node")}, ${count(ids.length - names.length, "test")} among them\n  ${listSome(names, 200)}`.trimEnd();
}

export function registerPlan(program: Command, cli: Cli): void {
  command(program, "plan", "show what builds at once, and what waits for which source")
    .option("--job <name>", "the job (default: nightly)")
    .option("--date <date>", "the run date, as YYYY-MM-DD (default: the latest)")
    .option("--at <time>", "one tick, such as 2026-01-31T09:00:00Z")
    .action(async (options: RunOptions) => {
      const selector = selectorOf(options);
      const pipeline = await openPipeline(cli, options, () => undefined);
      await preflight(cli, pipeline, { writes: false });
      const { platform, project } = pipeline;
      const job = jobSettings(project.config, selector.job);
      const time = resolveTick(job.schedule, selector, platform.clock.nowMs());
      const plan = await parseAndPlan(platform, project.config, job.name, time);

      const waits = beginWaits(job, time.run_date, [], time.scheduled_at).filter(
        ({ state }) => state === "waiting",
      );
      const gates = waits.filter(({ kind }) => kind === "gate").map(({ name }) => name);
      const late = waits
        .filter(({ kind }) => kind === "source")
        .map(({ name }) => ({ name, holds: countedNodes(plan, plan.holds[name]?.held) }));
      const held = new Set(late.flatMap(({ holds }) => holds));
      const atOnce = countedNodes(plan).filter((id) => !held.has(id));
      print(cli, options, { job: job.name, ...time, gates, at_once: atOnce, late_sources: late }, () => [
        `The ${job.name} run for ${time.run_date}`,
        ...(gates.length > 0 ? [`Nothing builds before: ${gates.join(", ")}`] : []),
        `Builds at once: ${describeNodes(plan, atOnce)}`,
        ...late.map(({ name, holds }) => `Waits for ${name}: ${describeNodes(plan, holds)}`),
      ]);
    });
}
