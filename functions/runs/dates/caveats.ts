// The caveats that the record of dates gives a run.
import { NIGHTLY } from "../../config/jobs.ts";
import type { RunTime } from "../../config/vars.ts";
import type { Caveat } from "../../dbt/caveat.ts";
import { isDated } from "../../dbt/dates/facts.ts";
import {
  dateRanges,
  dayOf,
  hourOf,
  rangesText,
  type Span,
  union,
  within,
  without,
} from "../../dbt/dates/spans.ts";
import { catchUpLimit, lookbackAt } from "../../dbt/dates/windows.ts";
import { Graph } from "../../dbt/graph.ts";
import { type Ledger, outcomeOf } from "../../dbt/ledger.ts";
import type { Plan } from "../../dbt/plan.ts";
import type { TargetDates } from "./record.ts";

export const fillCommand = (job = NIGHTLY): string =>
  `sunup backfill --missing${job === NIGHTLY ? "" : ` --job ${job}`}`;

export function missingDatesCaveat(id: string, name: string, spans: Span[], job?: string): Caveat {
  const [dates, command] = [dateRanges(spans), fillCommand(job)];
  const message = `${name} lacks ${rangesText(dates)}. To fill that: ${command}`;
  return { kind: "missing-dates", unique_id: id, message, dates, command };
}

/** The dates before the run's own that a model lacks, if the run builds or reads it and is not about to fill them. */
export function missingDatesCaveats(
  dates: TargetDates,
  { plan, ledger }: { plan: Plan; ledger: Ledger },
  run: RunTime,
  fullRefresh: boolean,
): Caveat[] {
  const planned = new Set(plan.planned);
  const read = new Graph(plan.graph).withAncestors(plan.planned);
  return Object.entries(dates.models).flatMap(
    ([id, { name, lacking, failed, job, behind = [], replaced_at }]) => {
      const node = plan.graph[id];
      // Another job may give it the run date through a var that this one lacks.
      const isDatedHere = planned.has(id) ? isDated(node) : dates.jobs[job ?? ""]?.models.includes(id);
      if (!node || !read.has(id) || !isDatedHere) return [];
      const { batch, catches_up } = node.dates ?? {};
      const isToBuild = planned.has(id) && outcomeOf(ledger, id) !== "succeeded";
      const refreshes = fullRefresh && !node.traits.includes("never-full-refresh");
      if (isToBuild && (catches_up || refreshes)) return [];
      // A full refresh by hand may have taken away what this run built.
      let before = dayOf(run.run_date)[replaced_at && planned.has(id) && !isToBuild ? 1 : 0];
      if (batch && planned.has(id)) {
        const own = lookbackAt(batch, hourOf(run.scheduled_at));
        before = isToBuild ? catchUpLimit(batch, own) : own[1];
      } else if (batch) {
        before = lookbackAt(batch, hourOf(dates.jobs[job ?? ""]?.scheduled_at ?? run.scheduled_at))[0];
      }
      // A model that another job builds may have failed on this very date.
      const later = planned.has(id) ? [] : failed.flatMap((span) => within(lacking, span));
      const spans = without(
        union(within(lacking, [-Infinity, before]), later),
        node.dates?.watermark ? behind : [],
      );
      return spans.length > 0 ? [missingDatesCaveat(id, name, spans, job)] : [];
    },
  );
}

/** For the models among these that have passed over a date. No backfill can fill that. */
export function behindCaveats(dates: TargetDates, plan: Plan, ids: Iterable<string>): Caveat[] {
  return [...ids].flatMap((id): Caveat[] => {
    const [{ name, behind = [] } = {}, facts] = [dates.models[id], plan.graph[id]?.dates];
    if (!facts?.watermark || behind.length === 0) return [];
    const ranges = dateRanges(behind);
    const isRefreshed = facts.kind === "current" || facts.catches_up;
    const command = isRefreshed
      ? `sunup dbt -- build --full-refresh --select ${name}`
      : fillCommand(dates.models[id]?.job);
    const message =
      `${name} lacks ${rangesText(ranges)}, as it takes only rows beyond its latest ${facts.watermark}. ` +
      `To fill that${isRefreshed ? "" : ", take that filter out of the model, and then"}: ${command}`;
    return [{ kind: "missing-dates", unique_id: id, message, dates: ranges, command }];
  });
}

export const needsRestoring = (dates: TargetDates): boolean =>
  Object.keys(dates.unrestored).length > 0 ||
  Object.values(dates.models).some(({ behind }) => behind?.length);

/** A run restores what it builds itself. Below any other table that stands at a past date, it builds nothing. */
export function unrestoredCaveats(dates: TargetDates, plan: Plan, job: string): Caveat[] {
  const entries = Object.entries(dates.unrestored);
  if (!needsRestoring(dates)) return [];
  const planned = new Set(plan.planned);
  const read = new Graph(plan.graph).withAncestors(plan.planned);
  const unrestored = entries
    .filter(([id]) => read.has(id))
    .map(([id, { name, by, at }]): Caveat => {
      const command = fillCommand(dates.jobs[job] ? job : undefined);
      const state = at
        ? `stands at the past date ${at}, where ${by} left it`
        : `has not been built since ${by} changed a model above it`;
      const message = `${name} ${state}. To restore it: ${command}`;
      const holds = at !== undefined && !planned.has(id);
      return { kind: "failed-upstream", unique_id: id, message, command, holds };
    });
  return [...unrestored, ...behindCaveats(dates, plan, read)];
}
