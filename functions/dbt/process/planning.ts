// Asks dbt what a selection means, so that its syntax is never imitated here.

import { join } from "node:path";
import type { Selection } from "../../config/dbt.ts";
import type { JobSettings } from "../../config/job-settings.ts";
import type { RetryConfig } from "../../config/retry.ts";
import type { Env } from "../../lib/env.ts";
import { PermanentError, UsageError } from "../../lib/errors.ts";
import { withDates } from "../dates/classify.ts";
import { classifyFailure } from "../failure-class.ts";
import type { ProjectGraph } from "../graph.ts";
import { graphOf, hasDefaultSelector, mayReadClock, readManifest } from "../manifest.ts";
import { withoutMonitoring } from "../monitoring.ts";
import { countedNodes, makePlan, type Plan, sourcesHeldBy, unmatchedTermError } from "../plan.ts";
import { withReportNode } from "../references/cost-report.ts";
import type { DbtOutcome, DbtSession } from "./session.ts";

/** dbt's own words, as an error that is retried only if the fault is transient. */
export function faultError({ fault }: DbtOutcome, retry: RetryConfig): Error {
  const message = fault?.message ?? "dbt wrote no manifest.json.";
  const isTransient = fault?.killed || classifyFailure(message, retry).class === "transient";
  return isTransient ? new Error(message) : new PermanentError(message);
}

export interface Planner {
  dbt: DbtSession;
  job: JobSettings;
  retry: RetryConfig;
  env: Env;
}

const BAD_SELECTOR = /Could not find selector named|is not a valid method name|Invalid selector/i;

/** The ids that dbt selects. `setting` names the place of a term that matches nothing. */
export async function select(
  { dbt, retry }: Planner,
  setting: string,
  selection: Selection,
  graph: ProjectGraph,
): Promise<Set<string>> {
  const listed = await dbt.list(selection);
  const terms = selection.select?.flatMap((term) => term.split(/[\s,]+/)) ?? [];
  const unmatched = listed.unmatched.find((term) => terms.includes(term));
  if (unmatched) throw unmatchedTermError(setting, unmatched, graph);
  if (BAD_SELECTOR.test(listed.fault?.message ?? ""))
    throw new UsageError(`${setting}: ${listed.fault?.message}`);
  if (listed.fault) throw faultError(listed, retry);
  return listed.ids;
}

/** The plan for the manifest that `parsed` left behind. */
export async function planProject(
  planner: Planner,
  parsed: DbtOutcome,
): Promise<{ plan: Plan; readsClock: boolean }> {
  const { job, env } = planner;
  const manifest = await readManifest(join(parsed.targetPath, "manifest.json"));
  const graph = withReportNode(withDates(graphOf(manifest), manifest, job.dbt), manifest, job.costReport);
  const { select: terms = [], exclude = [], selector } = job.dbt;
  const setting = selector ? "selector" : "select";
  const narrowsByEnv = Object.keys({ ...env, ...job.dbt.env }).some((name) =>
    /^DBT_.*RESOURCE_TYPES$/.test(name),
  );
  // Listing costs a dbt process, which the whole project doesn't need.
  const isNarrowed =
    terms.length + exclude.length > 0 ||
    selector !== undefined ||
    hasDefaultSelector(manifest) ||
    narrowsByEnv;
  const selected = isNarrowed
    ? await select(planner, setting, { select: terms, exclude, selector }, graph)
    : undefined;
  const whole = makePlan(graph, selected, job.lateSources);
  const plan = job.monitoring
    ? withoutMonitoring(whole, await select(planner, "monitoring", job.monitoring, graph))
    : whole;
  for (const { name } of job.lateSources.filter(({ loaded_at }) => loaded_at)) {
    const sources = sourcesHeldBy(plan, name);
    const lacking =
      sources.find((source) => !source.loaded_at)?.name ?? (sources.length === 0 ? "a tag" : undefined);
    if (lacking)
      throw new UsageError(
        `The late source ${name} checks loaded_at, but holds ${lacking}, which has no loaded_at_field.`,
      );
  }
  if (countedNodes(plan).length === 0) {
    if (countedNodes(whole).length > 0)
      throw new UsageError(`monitoring selects all that the job ${job.name} builds.`);
    throw new UsageError(
      isNarrowed
        ? `The ${setting} of the job ${job.name} leaves nothing to build.`
        : "The dbt project has nothing to build.",
    );
  }
  return { plan, readsClock: mayReadClock(manifest) };
}
