// Publishes a run's estimate whenever it has changed enough to matter, and stores what was published.

import * as z from "zod";
import { isoTime } from "../../ports/clock.ts";
import type { EventRow } from "../../ports/events.ts";
import type { Store } from "../../ports/store.ts";
import type { RunContext } from "../../runs/context.ts";
import { type RunName, runId, stateKey } from "../../runs/keys.ts";
import { eventId } from "../../runs/update.ts";
import { caveatDigest } from "../../status/caveats.ts";
import { estimateText, lateText } from "../../status/estimate-text.ts";
import type { ForecastView } from "../../status/with-forecast.ts";
import { defineFormat, readDocument, updateDocument } from "../../store/documents.ts";

export const ESTIMATE_EVENT = "estimate.changed";

const MAX_KEPT = 300;
const MAX_EXPOSURES_PUBLISHED = 200;
/** A time counts as changed when it moves by a minute, and by this share of what is left. */
const MIN_MOVE_SHARE = 0.05;

const givenSchema = z.object({
  given_at: z.string(),
  attempt: z.number(),
  status: z.string(),
  percent_done: z.number(),
  waits_for: z.array(z.string()),
  later_than_ever: z.array(z.string()),
  caveat_count: z.number().optional(),
  estimate: z.object({ ready_at: z.string(), earliest: z.string(), latest: z.string() }).nullable(),
});

export type GivenEstimate = z.output<typeof givenSchema>;

export const givenFormat = defineFormat(1, { count: z.number(), given: z.array(givenSchema) });
const givenKey = (run: RunName): string => stateKey(run, "estimates.json");

/** A run's published estimates, oldest first. */
export async function readEstimates(store: Store, run: RunName): Promise<GivenEstimate[]> {
  return (await readDocument(store, givenKey(run), givenFormat))?.given ?? [];
}

export function isNews(last: GivenEstimate | undefined, next: GivenEstimate): boolean {
  const facts = ({ given_at: _at, estimate, ...rest }: GivenEstimate): string =>
    JSON.stringify([Object.entries(rest).sort(), estimate === null]);
  if (!last || facts(last) !== facts(next)) return true;
  if (!last.estimate || !next.estimate) return false;
  const [wasMs, isMs] = [Date.parse(last.estimate.ready_at), Date.parse(next.estimate.ready_at)];
  const thresholdMs = Math.max(60_000, MIN_MOVE_SHARE * (isMs - Date.parse(next.given_at)));
  return Math.abs(isMs - wasMs) > thresholdMs || last.estimate.earliest < next.given_at;
}

function eventOf({ run }: RunContext, view: ForecastView, given: GivenEstimate, count: number): EventRow {
  const { given_at, attempt, status, estimate, ...facts } = given;
  const when = estimate && `Expected at ${estimateText(estimate, view.time_zone, Date.parse(given_at))}.`;
  return {
    version: 1,
    event_id: eventId(ESTIMATE_EVENT, runId(run), run.created_at, run.sequence, count),
    type: ESTIMATE_EVENT,
    job: run.job,
    run_date: run.run_date,
    scheduled_at: run.scheduled_at,
    step: "estimate",
    attempt,
    status,
    occurred_at: given_at,
    // That of the run's latest event, so that an estimate from an older record never passes for the newest.
    sequence: run.sequence,
    duration_ms: null,
    metadata: {
      detail: [`${facts.percent_done}% done.`, when ?? "No estimate.", ...lateText(facts)].join(" "),
      ...facts,
      ...estimate,
      ...caveatDigest(view),
      ready_by: view.ready_by,
      exposures: view.exposures
        .slice(0, MAX_EXPOSURES_PUBLISHED)
        .map(({ name, state, estimate }) => ({ name, state, ...estimate })),
    },
  };
}

/** True when it had changed. It is published before it is saved, so that a failure in between only repeats it. */
export async function publishEstimate(
  context: RunContext,
  view: ForecastView,
  readAtMs: number,
): Promise<boolean> {
  const { services, run } = context;
  const { attempt, status, percent_done, waits_for, later_than_ever, estimate } = view;
  const next = {
    given_at: isoTime(readAtMs),
    attempt,
    status,
    percent_done,
    waits_for,
    later_than_ever,
    caveat_count: view.caveats.length,
    estimate,
  };
  let hasChanged = false;
  await updateDocument(services.store, givenKey(run), givenFormat, async (current) => {
    const { count, given } = current ?? { count: 0, given: [] };
    const last = given.at(-1);
    if ((last && last.given_at > next.given_at) || !isNews(last, next)) return undefined;
    await services.bus.publishEvents([eventOf(context, view, next, count)]);
    hasChanged = true;
    // The first ones stay, since the history scores the estimate at the start.
    if (given.length >= MAX_KEPT) given.splice(MAX_KEPT / 2, 1);
    return { count: count + 1, given: [...given, next] };
  });
  return hasChanged;
}
