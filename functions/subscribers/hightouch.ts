// What needs Hightouch's key: the deploy after a successful run, and the second half of a drift check.

import { runStepAfterFinish } from "../control/step-after-finish.ts";
import { alertOnCheckFailure, compareForCheck, DRIFT } from "../features/drift/scheduled.ts";
import { sendOrKeep } from "../notify/unsent/send.ts";
import type { EventRow } from "../ports/events.ts";
import type { Platform } from "../ports/platform.ts";
import { effectsOf } from "../runner/effects.ts";
import { contextOf } from "../runs/context.ts";
import { hasData, refOf } from "../runs/record.ts";
import { servicesFor } from "../runs/services.ts";
import { readRun } from "../runs/update.ts";
import { commandFor } from "../status/view.ts";

const STEP = "deploy-hightouch";

async function deployAfter(platform: Platform, event: EventRow): Promise<void> {
  const services = servicesFor(platform, "prod");
  const run = await readRun(services, event);
  // A rerun calls the step itself, and a run that has been resumed since will finish again.
  if (!run || !hasData(run.status) || run.halt || run.request.step !== undefined) return;
  const context = contextOf(services, refOf(run), run);
  // The run has already listed compile-hightouch as skipped, with the reason.
  if (run.steps["compile-hightouch"]?.status === "skipped") return;
  const { status } = await runStepAfterFinish(context, STEP);
  // If the delivery that has the claim dies, a later one finds that it has expired.
  if (status === "running") throw new Error("Another delivery of this event is deploying to Hightouch.");
  if (status !== "failed") return;

  // The summary has been posted by now, so nothing else would report it.
  await effectsOf(context, []).once(`${STEP}-alert-${run.attempt}`, "alert", async () => {
    const notice = {
      title: `The Hightouch deploy for ${run.run_date} failed`,
      lines: ["The data is built, and the run is degraded.", `To try again: ${commandFor(context, "run")}`],
      code: context.run.steps[STEP]?.detail,
    };
    const { job, scheduled_at } = run;
    await sendOrKeep(context, `${STEP} ${job} ${scheduled_at}`, {
      kind: "deploy",
      job,
      scheduled_at,
      notice,
    });
  });
}

export async function onEvent(platform: Platform, event: EventRow): Promise<void> {
  if (event.type === "run.finished") return deployAfter(platform, event);
  if (event.step !== DRIFT) return;
  const id = String(event.metadata.id);
  return event.type === "task.compiled" ? compareForCheck(platform, id) : alertOnCheckFailure(platform, id);
}
