// Feeds the estimator from a stored run.
import { foldLedger } from "../dbt/ledger.ts";
import type { Owed } from "../dbt/pending-work.ts";
import { type Plan, planFormat } from "../dbt/plan.ts";
import { messageOf } from "../lib/errors.ts";
import { type Books, planKey } from "../runs/build-state.ts";
import type { RunContext } from "../runs/context.ts";
import type { RunRecord, Wait } from "../runs/record.ts";
import { readRun } from "../runs/update.ts";
import { failsTheRun, isClosed } from "../runs/waits.ts";
import { readDocument } from "../store/documents.ts";
import { type Forecast, forecast, type Prospect } from "./forecast.ts";
import type { Night, NightWait } from "./run-timeline.ts";
import { type Experience, experienceFormat, noExperience } from "./timing-history.ts";

const PLANNING_STEP = "source-freshness";

export const experienceKey = (job: string): string => `experience/${job}.json`;

const msOf = (time: string | null | undefined): number | undefined => (time ? Date.parse(time) : undefined);

function nightWait(run: RunRecord, wait: Wait): NightWait[] {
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
export function blankBooks(plan: Plan = { graph: {}, planned: [], holds: {} }): Books {
  return { plan, ledger: foldLedger([]) };
}

/** `owed` is left out where nothing is known to be abandoned. */
export function nightOf({ run, job }: Pick<RunContext, "run" | "job">, books: Books, owed?: Owed): Night {
  const startedAtMs = Date.parse(run.owner.since);
  const planning = run.steps[PLANNING_STEP];
  const givenUp = run.waits.filter((wait) => wait.state === "given-up" && isClosed(wait));
  const steps = Object.entries(run.steps).filter(([, step]) => step.started_at >= run.owner.since);
  return {
    scheduledAtMs: Date.parse(run.scheduled_at),
    runDate: run.run_date,
    startedAtMs,
    resumed: run.attempt > 1,
    plan: books.plan,
    plannedAtMs:
      isPlanning(run) || planning?.status === "running"
        ? undefined
        : Math.max(startedAtMs, msOf(planning?.finished_at) ?? 0),
    ledger: books.ledger,
    building: books.liveKey !== undefined,
    waits: run.waits.flatMap((wait) => nightWait(run, wait)),
    stepStartsMs: Object.fromEntries(steps.map(([name, step]) => [name, Date.parse(step.started_at)])),
    abandoned: new Set([
      ...(owed?.blocked ?? []),
      ...(owed?.failures ?? []).filter(({ state }) => state === "final").map(({ unique_id }) => unique_id),
      ...(owed?.halted ? unbuiltAfter(books, owed) : []),
      ...givenUp.flatMap(({ name }) => owed?.held[name] ?? []),
    ]),
    notBeforeMs: books.liveKey === undefined ? (owed?.notBeforeMs ?? 0) : 0,
    threads: job.dbt.threads,
  };
}

/** What a halt leaves unbuilt: all but the process that is running, and the last retries. */
function unbuiltAfter({ plan, ledger, liveKey }: Books, owed: Owed): string[] {
  const due = new Set([...owed.build, ...((liveKey && ledger.invocations.at(-1)?.intended) || [])]);
  return plan.planned.filter(
    (id) =>
      !due.has(id) &&
      ledger.nodes.get(id)?.outcome !== "succeeded" &&
      plan.graph[id]?.materialized !== "ephemeral",
  );
}

async function latestPlan({ services, run }: RunContext, { timings }: Experience): Promise<Plan | undefined> {
  const scheduled_at = timings.at(-1)?.scheduled_at;
  const earlier = scheduled_at ? await readRun(services, { job: run.job, scheduled_at }) : undefined;
  if (!earlier?.plan) return undefined;
  return readDocument(services.store, planKey(earlier, earlier.plan.attempt), planFormat);
}

function prospectOf(run: RunRecord, owed: Owed | undefined): Prospect {
  const isFailing = run.waits.some(failsTheRun) || owed?.failures.some(({ state }) => state === "final");
  if (run.ended_at !== null || run.halt) return "ended";
  return isFailing || run.request.step !== undefined ? "off-course" : "on-course";
}

/**
 * The forecast as of now. Dry and simulated runs have a store of their own, with no experience, and so no estimate.
 * Experience that can't be read costs the estimate, and never the run that is being looked at.
 */
export async function forecastRun(
  context: RunContext,
  books: Books | undefined,
  owed: Owed | undefined,
  { asIfEnded = false } = {},
): Promise<Forecast> {
  const { run, services, clock } = context;
  // A resume forgives every failure, which the ledger shows only once it has planned.
  const standing = isPlanning(run) ? undefined : owed;
  const prospect = asIfEnded ? "ended" : prospectOf(run, standing);
  let [experience, plan] = [noExperience(), books?.plan];
  try {
    if (prospect !== "ended" || !owed?.complete) {
      experience =
        (await readDocument(services.store, experienceKey(run.job), experienceFormat)) ?? experience;
    }
    if (prospect !== "ended") plan ??= await latestPlan(context, experience);
  } catch (error) {
    context.log({
      severity: "WARNING",
      step: "estimate",
      message: `There is no estimate: ${messageOf(error)}`,
    });
  }
  return forecast(
    plan ? experience : noExperience(),
    nightOf(context, books ?? blankBooks(plan), standing),
    clock.nowMs(),
    prospect,
  );
}
