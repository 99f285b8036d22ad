import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { jobSettings } from "../../functions/config/job-settings.ts";
import type { Config } from "../../functions/config/schema.ts";
import type { RunTime } from "../../functions/config/vars.ts";
import { readBuildSettings } from "../../functions/dbt/fingerprints/settings.ts";
import type { Plan } from "../../functions/dbt/plan.ts";
import { faultError, planProject } from "../../functions/dbt/process/planning.ts";
import { DbtSession } from "../../functions/dbt/process/session.ts";
import type { ReuseDecision } from "../../functions/dbt/reuse/decision.ts";
import { workspaceOf } from "../../functions/dbt/workspace.ts";
import { maskFields } from "../../functions/lib/mask-fields.ts";
import { redactor } from "../../functions/lib/secrets.ts";
import type { Platform } from "../../functions/ports/platform.ts";
import { forecastReuse } from "../../functions/steps/reuse/forecast.ts";
import { withReuseFacts } from "../../functions/steps/reuse/plan-facts.ts";
import { withUnnamedSources } from "../../functions/warehouse/unnamed-sources.ts";

export interface ParsedProject {
  plan: Plan;
  /** Each source as dbt writes it in SQL, by its id. */
  sourceRelations: Record<string, string>;
  /** What reuse would decide now. Only with `withForecast`, and with reuse or its audit on. */
  decisions?: Record<string, ReuseDecision>;
}

export async function parseAndPlan(...args: Parameters<typeof parseProject>): Promise<Plan> {
  return (await parseProject(...args)).plan;
}

/** The plan that a run would make, from `dbt parse`. It touches no run, and only the forecast reads the warehouse. */
export async function parseProject(
  platform: Platform,
  config: Config,
  jobName: string,
  time: RunTime,
  { withForecast = false } = {},
): Promise<ParsedProject> {
  const { store, clock, env } = platform;
  const job = jobSettings(config, jobName);
  const folder = `cache/plan/${randomUUID()}/`;
  const workspace = workspaceOf(job.dbt, time, platform);
  const options = {
    workspace,
    ...{ store, clock, log: platform.log, redact: redactor(env), folder, parseCacheKeys: [] },
    dbt: platform.dbt(workspace),
    timeoutMs: job.dbt.timeout.ms,
    signal: new AbortController().signal,
  };
  return DbtSession.with(options, async (dbt) => {
    const parsed = await dbt.run({ kind: "parse" });
    if (parsed.fault || !existsSync(join(parsed.targetPath, "manifest.json")))
      throw faultError(parsed, config.retry);
    const planner = { dbt, job, retry: config.retry, env };
    const { plan, manifest } = await planProject(planner, parsed, withUnnamedSources);
    const named = Object.entries(manifest.sources ?? {}).flatMap(([id, { relation_name: name }]) =>
      name ? [[id, name]] : [],
    );
    const project = { plan, sourceRelations: Object.fromEntries(named) };
    if (!withForecast || !(config.reuse.enabled || config.reuse.audit)) return project;
    const decisions = await forecastReuse({
      ...{ store, dbt, warehouse: () => platform.warehouse(config), config: config.reuse },
      ...{ fullRefresh: job.dbt.full_refresh, runDate: time.run_date, nowMs: clock.nowMs() },
      plan: await withReuseFacts(planner, plan, manifest, await readBuildSettings(workspace), config.reuse),
    });
    return { ...project, decisions: maskFields(Object.fromEntries(decisions), options.redact) };
  }).finally(() => store.removeAll(folder));
}
