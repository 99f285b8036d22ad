// Feeds the estimator from a stored run.
import { foldLedger } from "../dbt/ledger.ts";
import type { PendingWork } from "../dbt/pending-work.ts";
import { type Plan, planFormat } from "../dbt/plan.ts";
import { messageOf } from "../lib/errors.ts";
import { type BuildState, planKey } from "../runs/build-state.ts";
import { noRecordedCaveats } from "../runs/caveats/stored.ts";
import type { RunContext } from "../runs/context.ts";
import type { RunRecord, Wait } from "../runs/record.ts";
import { readRun } from "../runs/update.ts";
import { failsTheRun, isClosed } from "../runs/waits.ts";
import { readDocument } from "../store/documents.ts";
import { type Forecast, forecast, type RunOutlook } from "./forecast.ts";
import type { RunTimeline, TimelineWait } from "./run-timeline.ts";
import { emptyTimingHistory, type TimingHistory, timingHistoryFormat } from "./timing-history.ts";

const PLANNING_STEP = "source-freshness";

export const timingHistoryKey = (job: string): string => `experience/${job}.json`;

const msOf = (time: string | null | undefined): number | undefined => (time ? Date.parse(time) : undefined);

function timelineWait(run: RunRecord, wait: Wait): TimelineWait[] {
  const { name, kind, state, settled_at } = wait;
  if (state === "idle") return [];
  if (state === "waiting") {
    const waivedAtMs = wait.on_give_up === "fail" ? undefined : msOf(wait.deadline);
    return [{ name, kind, state, waivedAtMs, checkedAtMs: msOf(wait.checked_at) }];
  }
  // Sources are first checked before the planning, and gates after it.
  const planningFrom = run.steps[PLANNING_STEP]?.started_at ?? "";
  const wasMissed = wait.delayed || (kind === "source" && (settled_at ?? "") > planningFrom);
  const openedAtMs = msOf(settled_at);
  return [
    { name, kind, openedAtMs, state: state !== "arrived" ? "waived" : wasMissed ? "arrived" : "at-start" },
  ];
}

const isPlanning = (run: RunRecord): boolean => run.request.replans && run.plan?.attempt !== run.attempt;

/** For a run that has no plan of its own. */
export function emptyBuildState(plan: Plan = { graph: {}, planned: [], holds: {} }): BuildState {
  return { plan, ledger: foldLedger([]), sources: [], recorded: noRecordedCaveats() };
}

/** `pending` is left out where nothing is known to be abandoned. */
export function timelineOf(
  { run, job }: Pick<RunContext, "run" | "job">,
  buildState: BuildState,
  pending?: PendingWork,
): RunTimeline {
  const startedAtMs = Date.parse(run.owner.since);
  const planning = run.steps[PLANNING_STEP];
  const givenUp = run.waits.filter((wait) => wait.state === "given-up" && isClosed(wait));
  const steps = Object.entries(run.steps).filter(([, step]) => step.started_at >= run.owner.since);
  return {
    scheduledAtMs: Date.parse(run.scheduled_at),
    runDate: run.run_date,
    startedAtMs,
    resumed: run.attempt > 1,
    plan: buildState.plan,
    plannedAtMs:
      isPlanning(run) || planning?.status === "running"
        ? undefined
        : Math.max(startedAtMs, msOf(planning?.finished_at) ?? 0),
    ledger: buildState.ledger,
    building: buildState.liveKey !== undefined,
    waits: run.waits.flatMap((wait) => timelineWait(run, wait)),
    stepStartsMs: Object.fromEntries(steps.map(([name, step]) => [name, Date.parse(step.started_at)])),
    abandoned: new Set([
      ...(pending?.blocked ?? []),
      ...(pending?.heldByCaveats ?? []),
      ...(pending?.failures ?? []).filter(({ state }) => state === "final").map(({ unique_id }) => unique_id),
      ...(pending?.halted ? unbuiltAfter(buildState, pending) : []),
      ...givenUp.flatMap(({ name }) => pending?.held[name] ?? []),
    ]),
    notBeforeMs: buildState.liveKey === undefined ? (pending?.notBeforeMs ?? 0) : 0,
    threads: job.dbt.threads,
  };
}

/** What a halt leaves unbuilt: all but the process that is running, and the last retries. */
function unbuiltAfter({ plan, ledger, liveKey }: BuildState, pending: PendingWork): string[] {
  const due = new Set([...pending.build, ...((liveKey && ledger.invocations.at(-1)?.intended) || [])]);
  return plan.planned.filter(
    (id) =>
      !due.has(id) &&
      ledger.nodes.get(id)?.outcome !== "succeeded" &&
      plan.graph[id]?.materialized !== "ephemeral",
  );
}

async function latestPlan(
  { services, run }: RunContext,
  { timings }: TimingHistory,
): Promise<Plan | undefined> {
  const scheduled_at = timings.at(-1)?.scheduled_at;
  const earlier = scheduled_at ? await readRun(services, { job: run.job, scheduled_at }) : undefined;
  if (!earlier?.plan) return undefined;
  return readDocument(services.store, planKey(earlier, earlier.plan.attempt), planFormat);
}

function outlookOf(run: RunRecord, pending: PendingWork | undefined): RunOutlook {
  const isFailing = run.waits.some(failsTheRun) || pending?.failures.some(({ state }) => state === "final");
  if (run.ended_at !== null || run.halt) return "ended";
  return isFailing || run.request.step !== undefined ? "off-course" : "on-course";
}

/**
 * The forecast as of now. Dry and simulated runs have a store of their own, with no history, and so no estimate.
 * A timing history that can't be read costs the estimate, and never the run that is being looked at.
 */
export async function forecastRun(
  context: RunContext,
  buildState: BuildState | undefined,
  pending: PendingWork | undefined,
  { asIfEnded = false } = {},
): Promise<Forecast> {
  const { run, services, clock } = context;
  // A resume retries every failure, which the ledger shows only once it has planned.
  const standing = isPlanning(run) ? undefined : pending;
  const outlook = asIfEnded ? "ended" : outlookOf(run, standing);
  let [timingHistory, plan] = [emptyTimingHistory(), buildState?.plan];
  try {
    if (outlook !== "ended" || !pending?.complete) {
      timingHistory =
        (await readDocument(services.store, timingHistoryKey(run.job), timingHistoryFormat)) ?? timingHistory;
    }
    if (outlook !== "ended") plan ??= await latestPlan(context, timingHistory);
  } catch (error) {
    context.log({
      severity: "WARNING",
      step: "estimate",
      message: `There is no estimate: ${messageOf(error)}`,
    });
  }
  return forecast(
    plan ? timingHistory : emptyTimingHistory(),
    timelineOf(context, buildState ?? emptyBuildState(plan), standing),
    clock.nowMs(),
    outlook,
  );
}
