// Makes a run's plan, with the fingerprints that say which code it is a plan for.
import { CodeReader, dbtFingerprint } from "../../dbt/fingerprints/code.ts";
import { projectDigest } from "../../dbt/fingerprints/project-files.ts";
import { type BuildSettings, readBuildSettings, targetSettingsOf } from "../../dbt/fingerprints/settings.ts";
import { type Manifest, mayReadClock } from "../../dbt/manifest.ts";
import type { Plan } from "../../dbt/plan.ts";
import { type Planner, planProject } from "../../dbt/process/planning.ts";
import type { DbtOutcome } from "../../dbt/process/session.ts";
import { workspaceOf } from "../../dbt/workspace.ts";
import type { StepContext } from "../../runner/step.ts";
import type { BuildState } from "../../runs/build-state.ts";
import { buildCount, type RunRecord } from "../../runs/record.ts";
import type { Change } from "../../runs/update.ts";
import { changeWait } from "../../runs/waits.ts";
import { withUnnamedSources } from "../../warehouse/unnamed-sources.ts";
import { planForDate } from "../dates/plan.ts";
import { withReuseFacts } from "../reuse/plan-facts.ts";

export interface ProjectState {
  settings: BuildSettings;
  digest: string;
}

export interface PlannedRun {
  plan: Plan;
  readsClock: boolean;
  manifest: Manifest;
  settings: BuildSettings;
  code: CodeReader;
}

const SIMULATED: ProjectState = {
  digest: "simulated",
  settings: {
    projectDir: "",
    packageDirs: [],
    target: targetSettingsOf("", {}),
    project: {},
    vars: [],
    env: {},
  },
};

/** Read it before dbt parses, so that an edit in between shows as a change afterwards. */
export async function readProject({ job, run, services }: StepContext): Promise<ProjectState> {
  if (services.mode === "simulate") return SIMULATED;
  const settings = await readBuildSettings(workspaceOf(job.dbt, run.backfill?.present ?? run, services));
  return { settings, digest: projectDigest(settings) };
}

export async function planRun(
  context: StepContext,
  planner: Planner,
  parsed: DbtOutcome,
  { settings, digest }: ProjectState,
  earlier: BuildState | undefined,
): Promise<PlannedRun> {
  const { plan: whole, manifest } = await planProject(planner, parsed, withUnnamedSources);
  const plan = await planForDate(context, planner, { ...whole, target: settings.target.place }, earlier);
  const code = new CodeReader(manifest, settings);
  const version = {
    code: code.fingerprints(plan.planned),
    project: { digest, dbt: dbtFingerprint(manifest), builds: buildCount(context.run) },
    edits: earlier?.plan.edits,
  };
  const versioned = { ...plan, ...version };
  const final =
    context.services.mode === "simulate"
      ? versioned
      : await withReuseFacts(planner, versioned, manifest, settings, context.config.reuse, code);
  return { plan: final, readsClock: mayReadClock(manifest), manifest, settings, code };
}

/** What a run built in another target says nothing about this one. An older sunup didn't record the target. */
export function inSameTarget(earlier: BuildState | undefined, { target }: Plan): BuildState | undefined {
  return (earlier?.plan.target ?? target) === target ? earlier : undefined;
}

const NOT_NEEDED = "nothing in the plan needs it";

/** A run waits for a late source only while its plan has something that the source holds. */
export function fitWaitsToPlan(run: RunRecord, plan: Plan, tools: Change): void {
  for (const wait of run.waits.filter(({ kind }) => kind === "source")) {
    const holdsNothing = plan.holds[wait.name]?.held.length === 0;
    if (holdsNothing && wait.state === "waiting") changeWait(run, wait, "idle", NOT_NEEDED, tools);
    if (!holdsNothing && wait.state === "idle" && wait.detail === NOT_NEEDED)
      changeWait(run, wait, "waiting", "not checked yet", tools);
  }
}
