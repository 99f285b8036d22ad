import type { RunContext } from "../context.ts";
import { viewRun } from "../view.ts";
import { announceEstimate } from "./announce.ts";

/** Estimates a run that is under way afresh, and passes any news on. `readAtMs` is from before its record was read. */
export async function refreshEstimate(context: RunContext, readAtMs: number): Promise<void> {
  const view = await viewRun(context);
  // The last wait has only just ended, and the run is about to say so.
  if (view.status === "waiting" && view.waits_for.length === 0) return;
  await announceEstimate(context, view, readAtMs);
}
