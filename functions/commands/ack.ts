// Acknowledges a node's caveats until a date, or takes that back.

import * as z from "zod";
import { jobNames } from "../config/job-settings.ts";
import { configOf } from "../config/release.ts";
import { calendarDate, flag, text } from "../config/values.ts";
import { gateId } from "../dbt/caveat.ts";
import { UsageError } from "../lib/errors.ts";
import { listSome, suggestion } from "../lib/text.ts";
import { type BuildState, loadBuildState, pendingWorkOf } from "../runs/build-state.ts";
import { type Ack, replaceAcks } from "../runs/caveats/acks.ts";
import { missingCaveats } from "../runs/caveats/list.ts";
import { updateRecordedCaveats } from "../runs/caveats/stored.ts";
import { contextOf, type RunContext } from "../runs/context.ts";
import { findRun } from "../runs/job-state.ts";
import { runId } from "../runs/keys.ts";
import { hasData, refOf } from "../runs/record.ts";
import { reason } from "../runs/request.ts";
import { servicesFor } from "../runs/services.ts";
import { tickAt } from "../runs/ticks.ts";
import { caveatDigest, degrading } from "../status/caveats.ts";
import { headline } from "../status/notices.ts";
import { verdictOf } from "../status/verdict.ts";
import { commandFor, viewRun } from "../status/view.ts";
import { defineCommand } from "./command.ts";

const ackCommandSchema = z.strictObject({
  node: text.max(1000),
  reason: reason.optional(),
  until: calendarDate.optional(),
  off: flag.prefault(false),
});

interface LatestRun {
  context: RunContext;
  state: BuildState;
}

/** A node by its unique id or name, or the nodes of a late source or gate by its name. */
function nodesNamed(name: string, runs: LatestRun[]): string[] {
  const nodes = runs.flatMap(({ state }) => Object.entries(state.plan.graph));
  const bare = name.replace(/^source:/, "");
  const matches = new Set(nodes.filter(([id, node]) => id === name || node.name === bare).map(([id]) => id));
  const waits = runs.flatMap(({ context, state }) =>
    context.run.waits.map((wait) => ({ wait, plan: state.plan })),
  );
  const ofWait = waits
    .filter(({ wait }) => wait.name === name || gateId(wait.name) === name)
    .flatMap(({ wait, plan }) => missingCaveats(plan, wait).map(({ unique_id }) => unique_id));
  const candidates = [...new Set([...matches, ...ofWait])];
  if (matches.size > 0 && candidates.length > 1)
    throw new UsageError(`${name} could mean ${listSome(candidates)}. Give the unique id.`);
  if (candidates.length > 0) return candidates;
  if (runs.length === 0)
    throw new UsageError(`No run has read the dbt project yet, so ${name} has no caveat.`);
  const known = [...nodes.map(([, node]) => node.name), ...waits.map(({ wait }) => wait.name)];
  throw new UsageError(`The latest runs have no node named ${name}.${suggestion(name, known)}`);
}

/** Brings a job's latest run up to date, and says what became of it. */
async function applyTo({ context, state }: LatestRun, ids: string[], acks: Ack[]): Promise<string[]> {
  const { run, services } = context;
  const caveats = pendingWorkOf(context, state).caveats.filter(({ unique_id }) => ids.includes(unique_id));
  if (caveats.length === 0) return [];
  // What it held back is still unbuilt, so this run is no more ready than it was.
  if (run.ended_at !== null && acks.length > 0 && caveats.some(({ holds }) => holds))
    return [`To build what it held back: ${commandFor(context, "run")}`];

  const changed = [...state.recorded.acks.filter(({ unique_id }) => !ids.includes(unique_id)), ...acks];
  await updateRecordedCaveats(services.store, run, () => ({ acks: changed }));
  if (run.ended_at === null || !hasData(run.status)) return [];
  const pending = pendingWorkOf(context, { ...state, recorded: { ...state.recorded, acks: changed } });
  const status = verdictOf(run, pending) === "succeeded" ? "succeeded" : "degraded";
  const view = { ...(await viewRun(context)), status } as const;
  const isReady = degrading(view).length === 0;
  return context.update((draft, { now, emit }) => {
    if (draft.attempt !== run.attempt) return [];
    const hasChanged = draft.status !== status;
    draft.status = status;
    // Nobody was told that the data was ready before now. A ready time that rested on the acknowledgement goes with it.
    draft.ready_at = isReady ? (view.ready_at ?? now) : null;
    const metadata = { ready_at: draft.ready_at, ...caveatDigest(view) };
    emit({ type: "run.changed", step: "ack", status, detail: headline(view), metadata });
    return hasChanged ? [`The run ${runId(draft)} now counts as ${status}.`] : [];
  });
}

export const ack = defineCommand(ackCommandSchema, async (platform, command, origin) => {
  const services = servicesFor(platform, "prod");
  const config = configOf(await services.currentRelease());
  const { node, reason, until, off } = command;
  if (off ? (reason ?? until) !== undefined : reason === undefined || until === undefined)
    throw new UsageError("Give a reason and an end date (--reason and --until), or --off alone.");
  const today = tickAt(config.schedule, services.clock.nowMs()).run_date;
  if (until !== undefined && until < today)
    throw new UsageError(`The end date ${until} has passed: it is ${today} in ${config.schedule.time_zone}.`);

  const runs: LatestRun[] = [];
  for (const job of jobNames(config)) {
    const run = await findRun(services, { job });
    const state = run && (await loadBuildState(services.store, run));
    if (state) runs.push({ context: contextOf(services, refOf(run), run), state });
  }
  const ids = nodesNamed(node, runs);
  const acks = reason && until ? ids.map((unique_id) => ({ unique_id, reason, until, by: origin.by })) : [];
  await replaceAcks(services.store, ids, acks);
  const effects = await Promise.all(runs.map((run) => applyTo(run, ids, acks)));
  const done = off ? "are no longer acknowledged" : `are acknowledged until ${until}`;
  return {
    message: [`The caveats of ${listSome(ids)} ${done}.`, ...effects.flat()].join(" "),
    data: { unique_ids: ids, until: until ?? null },
  };
});
