// Which sources `source_status:fresher` selects: those that may hold rows that the job has not built on yet.
import * as z from "zod";
import { runsStep } from "../config/job-settings.ts";
import { outcomeOf } from "../dbt/ledger.ts";
import { countedNodes } from "../dbt/plan.ts";
import { defineFormat, readDocument, writeDocument } from "../store/documents.ts";
import { loadBuildState } from "./build-state.ts";
import type { RunContext } from "./context.ts";
import type { SourcesArtifact } from "./sources.ts";
import { readRun } from "./update.ts";

const loadTimes = z.record(z.string(), z.string());

export const fresherFormat = defineFormat(1, {
  /** The target and the selection that the times hold for. */
  scope: z.string(),
  /** Each source's latest load time that a finished build had seen before it began. */
  built: loadTimes,
  /** The latest run, whose times count once it has built all that it planned. */
  scheduled_at: z.string(),
  fresher: z.array(z.string()),
  seen: loadTimes,
});

async function hasBuiltAll({ services, run }: RunContext, scheduled_at: string): Promise<boolean> {
  const earlier = await readRun(services, { job: run.job, scheduled_at });
  const state = earlier && (await loadBuildState(services.store, earlier));
  return (
    state !== undefined && countedNodes(state.plan).every((id) => outcomeOf(state.ledger, id) === "succeeded")
  );
}

/** `sources` have a freshness rule, and `late` are those whose data the run still waits for. */
export async function chooseFresherSources(
  context: RunContext,
  artifact: SourcesArtifact | undefined,
  sources: string[],
  late: ReadonlySet<string>,
): Promise<string[]> {
  const { services, run, job, config } = context;
  const loadsLater =
    run.waits.some(({ kind, state }) => kind === "gate" && state !== "idle") ||
    config.steps.some(({ name, when }) => when === "before-build" && runsStep(job, name));
  if (!artifact || loadsLater) return sources;

  const key = `latest/${run.job}/fresher.json`;
  const { profile, target, select, exclude, selector } = job.dbt;
  const scope = JSON.stringify([profile, target, select, exclude, selector]);
  const stored = await readDocument(services.store, key, fresherFormat);
  const last = stored?.scope === scope ? stored : undefined;
  const resumed = last?.scheduled_at === run.scheduled_at ? last : undefined;
  const counts =
    last && last.scheduled_at < run.scheduled_at && (await hasBuiltAll(context, last.scheduled_at));
  // A resume of a run that a later one has followed must keep all of its plan.
  if (run.plan && !resumed) return sources;

  const built = { ...last?.built, ...(counts ? last.seen : {}) };
  // A stale source stays in the plan, so that the run still says what is out of date.
  const seen = Object.fromEntries(
    artifact.results.flatMap(({ unique_id, status, max_loaded_at }) =>
      max_loaded_at && status !== "error" && !late.has(unique_id) ? [[unique_id, max_loaded_at]] : [],
    ),
  );
  const kept = new Set(resumed?.fresher);
  const isUnchanged = (id: string): boolean => seen[id] !== undefined && seen[id] === built[id];
  const fresher = sources.filter((id) => kept.has(id) || !isUnchanged(id));
  // A resume keeps the first times, since what is built already has not read the later rows.
  const latest = { scheduled_at: run.scheduled_at, fresher, seen: resumed?.seen ?? seen };
  await writeDocument(services.store, key, fresherFormat, { scope, built, ...latest });
  return fresher;
}
