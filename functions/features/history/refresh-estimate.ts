import { notifiersFor } from "../../notify/channels.ts";
import { rootOf } from "../../notify/posts.ts";
import { updateHeartbeat } from "../../notify/update-posts.ts";
import { contextOf, type RunContext } from "../../runs/context.ts";
import type { RunRecord } from "../../runs/record.ts";
import { readRun } from "../../runs/update.ts";
import { type ForecastView, viewWithForecast } from "../../status/with-forecast.ts";
import { publishEstimate } from "./publish-estimate.ts";

/** From here on the heartbeat shows how the run ended. */
function hasReachedSummary({ ended_at, steps, owner }: RunRecord): boolean {
  return ended_at !== null || (steps.summary?.started_at ?? "") > owner.since;
}

async function showEstimate(context: RunContext, view: ForecastView): Promise<string | undefined> {
  const { services, ref } = context;
  const problem = await updateHeartbeat(context, view);
  // The summary may have updated it in the meantime, and its version must stay.
  const run = await readRun(services, ref);
  if (!run || !hasReachedSummary(run)) return problem;
  const latest = contextOf(services, ref, run);
  return updateHeartbeat(latest, await viewWithForecast(latest, { asIfEnded: true }));
}

/** Estimates a run that is under way again, and publishes any change. `readAtMs` is from before its record was read. */
export async function refreshEstimate(context: RunContext, readAtMs: number): Promise<void> {
  if (hasReachedSummary(context.run)) return;
  const view = await viewWithForecast(context);
  // The last wait has only just ended, and the run is about to say so.
  if (view.status === "waiting" && view.waits_for.length === 0) return;
  if (!(await publishEstimate(context, view, readAtMs))) return;
  if (!notifiersFor(context).some((notifier) => rootOf(context.run, notifier))) return;
  const problem = await showEstimate(context, view);
  if (problem) context.log({ severity: "WARNING", step: "estimate", message: problem });
}
