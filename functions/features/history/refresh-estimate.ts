import { rootOf } from "../../notify/slack/posts.ts";
import { redrawHeartbeat } from "../../notify/slack/redraw.ts";
import { contextOf, type RunContext } from "../../runs/context.ts";
import type { RunRecord } from "../../runs/record.ts";
import { readRun } from "../../runs/update.ts";
import { type ForecastView, viewWithForecast } from "../../status/with-forecast.ts";
import { announceEstimate } from "./publish-estimate.ts";

/** From here on the heartbeat shows how the run ended. */
function isSummingUp({ ended_at, steps, owner }: RunRecord): boolean {
  return ended_at !== null || (steps.summary?.started_at ?? "") > owner.since;
}

async function redraw(context: RunContext, view: ForecastView): Promise<string | undefined> {
  const { services, ref } = context;
  const problem = await redrawHeartbeat(context, view);
  // The summary may have drawn it in the meantime, and must have the last word.
  const run = await readRun(services, ref);
  if (!run || !isSummingUp(run)) return problem;
  const latest = contextOf(services, ref, run);
  return redrawHeartbeat(latest, await viewWithForecast(latest, { asIfEnded: true }));
}

/** Estimates a run that is under way afresh, and passes any news on. `readAtMs` is from before its record was read. */
export async function refreshEstimate(context: RunContext, readAtMs: number): Promise<void> {
  if (isSummingUp(context.run)) return;
  const view = await viewWithForecast(context);
  // The last wait has only just ended, and the run is about to say so.
  if (view.status === "waiting" && view.waits_for.length === 0) return;
  if (!(await announceEstimate(context, view, readAtMs)) || !rootOf(context.run)) return;
  const problem = await redraw(context, view);
  if (problem) context.log({ severity: "WARNING", step: "estimate", message: problem });
}
