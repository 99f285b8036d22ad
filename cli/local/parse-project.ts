import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { jobSettings } from "../../functions/config/job-settings.ts";
import type { Config } from "../../functions/config/schema.ts";
import type { RunTime } from "../../functions/config/vars.ts";
import { readManifest } from "../../functions/dbt/manifest.ts";
import type { Plan } from "../../functions/dbt/plan.ts";
import { faultError, planProject } from "../../functions/dbt/process/planning.ts";
import { DbtSession } from "../../functions/dbt/process/session.ts";
import { workspaceOf } from "../../functions/dbt/workspace.ts";
import { redactor } from "../../functions/lib/secrets.ts";
import type { Platform } from "../../functions/ports/platform.ts";
import { withUnnamedSources } from "../../functions/warehouse/unnamed-sources.ts";

export interface ParsedProject {
  plan: Plan;
  /** Each source as dbt writes it in SQL, by its id. */
  sourceRelations: Record<string, string>;
}

export async function parseAndPlan(...args: Parameters<typeof parseProject>): Promise<Plan> {
  return (await parseProject(...args)).plan;
}

/** The plan that a run would make, from `dbt parse`. It touches neither the warehouse nor any run. */
export async function parseProject(
  platform: Platform,
  config: Config,
  jobName: string,
  time: RunTime,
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
    const { plan } = await planProject({ dbt, job, retry: config.retry, env }, parsed, withUnnamedSources);
    const { sources = {} } = await readManifest(join(parsed.targetPath, "manifest.json"));
    const named = Object.entries(sources).flatMap(([id, { relation_name: name }]) =>
      name ? [[id, name]] : [],
    );
    return { plan, sourceRelations: Object.fromEntries(named) };
  }).finally(() => store.removeAll(folder));
}
