// Asks dbt what a selection means, so that its syntax is never imitated here.

import { join } from "node:path";
import type { Selection } from "../../config/dbt.ts";
import type { JobSettings } from "../../config/job-settings.ts";
import type { RetryConfig } from "../../config/retry.ts";
import type { Env } from "../../lib/env.ts";
import { PermanentError, UsageError } from "../../lib/errors.ts";
import type { Workspace } from "../../ports/dbt.ts";
import { withDates } from "../dates/classify.ts";
import { classifyFailure } from "../failure-class.ts";
import type { ProjectGraph } from "../graph.ts";
import { graphOf, hasDefaultSelector, type Manifest, readManifest } from "../manifest.ts";
import { withoutMonitoring } from "../monitoring.ts";
import { countedNodes, makePlan, type Plan, sourcesHeldBy, unmatchedTermError } from "../plan.ts";
import { refuseInMemory, resolveProfile } from "../profile.ts";
import { withReportNode } from "../references/cost-report.ts";
import { projectVars } from "../selection/project-vars.ts";
import { SOURCE_STATUS, usesSourceStatus, writeSourceState } from "../selection/source-status.ts";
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
  /** Narrows the sources that `source_status:fresher` may select. Without it, all count as fresher. */
  chooseFresher?(sources: string[], plan: Plan): Promise<string[]>;
}

const BAD_SELECTOR = /Could not find selector named|is not a valid method name|Invalid selector/i;

/** The ids that dbt selects. `setting` names the place of a term that matches nothing. */
export async function select(
  { dbt, retry }: Planner,
  setting: string,
  selection: Selection,
  graph: ProjectGraph,
  fresher?: string[],
): Promise<Set<string>> {
  const state = fresher && (await writeSourceState(dbt.workDir, fresher));
  const listed = await dbt.list(selection, state?.stateDir, state && { "sources.json": state.current });
  const terms = selection.select?.flatMap((term) => term.split(/[\s,]+/)) ?? [];
  const unmatched = listed.unmatched.find(
    (term) => terms.includes(term) && !term.includes(`${SOURCE_STATUS}:`),
  );
  if (unmatched) throw unmatchedTermError(setting, unmatched, graph);
  if (BAD_SELECTOR.test(listed.fault?.message ?? ""))
    throw new UsageError(`${setting}: ${listed.fault?.message}`);
  if (listed.fault) throw faultError(listed, retry);
  return listed.ids;
}

async function fresherSources({ job, chooseFresher }: Planner, graph: ProjectGraph): Promise<string[]> {
  const sources = Object.keys(graph).filter((id) => graph[id]?.traits.includes("has-freshness"));
  return chooseFresher ? chooseFresher(sources, makePlan(graph, undefined, job.lateSources)) : sources;
}

/** Adds the sources that nodes read without source(). It reads SQL, which is the warehouse folder's job. */
type SourceFinder = (
  graph: ProjectGraph,
  manifest: Manifest,
  values: Pick<Workspace, "vars" | "env">,
) => ProjectGraph;

/** The plan for the manifest that `parsed` left behind. */
export async function planProject(
  planner: Planner,
  parsed: DbtOutcome,
  withUnnamedSources: SourceFinder,
): Promise<{ plan: Plan; manifest: Manifest }> {
  const { job, env } = planner;
  const manifest = await readManifest(join(parsed.targetPath, "manifest.json"));
  const { workspace } = planner.dbt;
  if (Object.values(manifest.nodes).some(({ database }) => database === "memory"))
    refuseInMemory(await resolveProfile(workspace));
  const values = { vars: projectVars(workspace), env: workspace.env };
  const graph = withReportNode(
    withDates(withUnnamedSources(graphOf(manifest), manifest, values), manifest, job.dbt),
    manifest,
    job.costReport,
  );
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
  const fresher = usesSourceStatus(job.dbt, manifest) ? await fresherSources(planner, graph) : undefined;
  const selected = isNarrowed
    ? await select(planner, setting, { select: terms, exclude, selector }, graph, fresher)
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
  // A night on which no source is fresher has nothing to build.
  if (countedNodes(plan).length === 0 && !fresher) {
    if (countedNodes(whole).length > 0)
      throw new UsageError(`monitoring selects all that the job ${job.name} builds.`);
    throw new UsageError(
      isNarrowed
        ? `The ${setting} of the job ${job.name} leaves nothing to build.${exclude.length > 0 ? ` It excludes ${exclude.join(" ")}: a job with no exclude of its own has dbt.exclude.` : ""}`
        : "The dbt project has nothing to build.",
    );
  }
  return { plan, manifest };
}
