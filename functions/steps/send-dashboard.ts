// Sends the dashboard at most once per run, and never under a caveat, and never from a cache that could have been emptied.

import { invalidate } from "../integrations/metabase/cache.ts";
import { dashboardLabel, readDashboard } from "../integrations/metabase/dashboard.ts";
import { audience, prepareSubscription, sendSubscription } from "../integrations/metabase/subscription.ts";
import { CANNOT_INVALIDATE } from "../integrations/metabase/warm-report.ts";
import { ServiceError } from "../integrations/service-error.ts";
import { messageOf, PermanentError } from "../lib/errors.ts";
import { EffectNotAppliedError } from "../runner/effects.ts";
import type { StepResult } from "../runner/step.ts";
import { buildCount, type RunRecord } from "../runs/record.ts";
import { whyNotReady } from "../status/caveat-text.ts";
import { commandFor, viewRun } from "../status/view.ts";
import { metabaseStep } from "./shared/metabase-step.ts";

const EFFECT = "send-dashboard";
const OUTCOME_UNKNOWN =
  "The dashboard may have been sent, so sunup won't send it again. If nobody got it, use Send now in Metabase.";

/** Invalidating a second time would throw away what warm-caches has just put there. */
function isInvalidated(run: RunRecord, dashboardId: number): boolean {
  const warming = run.steps["warm-caches"];
  return warming?.builds === buildCount(run) && [warming.data?.invalidated].flat().includes(dashboardId);
}

function earlierSend(run: RunRecord): StepResult {
  const earlier = run.effects[EFFECT];
  if (earlier?.state !== "done") return { status: "warning", detail: OUTCOME_UNKNOWN };
  return { status: "succeeded", detail: `This run has already sent ${earlier.result}.` };
}

export const step = metabaseStep("send", async (context, metabase, { send }) => {
  if (context.run.effects[EFFECT]) return earlierSend(context.run);
  // A subscription has no place for a note, so its readers would take the numbers for good.
  const why = whyNotReady(await viewRun(context));
  if (why) {
    const later = `Running again sends it once the data is whole. After sunup ack: ${commandFor(context, "rerun send-dashboard")}`;
    return { status: "skipped", detail: `The mail is held, since ${why}. ${later}` };
  }
  const dashboard = await readDashboard(metabase, send.dashboard);
  const subscription = await prepareSubscription(metabase, dashboard, send);
  const what = `${dashboardLabel(dashboard)} to ${audience(subscription)}`;

  let note = "";
  if (!isInvalidated(context.run, dashboard.id)) {
    await context.effect(`invalidate the cache of ${dashboardLabel(dashboard)}`, async () => {
      const invalidation = await invalidate(metabase, dashboard).catch((error) => {
        throw new PermanentError(`The mail is held, as it could show old numbers. ${messageOf(error)}`);
      });
      if (invalidation === "unsupported") note = ` ${CANNOT_INVALIDATE}, so the results may be cached ones.`;
    });
  }

  const { state } = await context.once(EFFECT, `send ${what}`, async () => {
    await sendSubscription(metabase, subscription).catch((error) => {
      if (error instanceof ServiceError && !error.isOutcomeUnknown)
        throw new EffectNotAppliedError(error.message);
      throw new PermanentError(`${messageOf(error)} ${OUTCOME_UNKNOWN}`);
    });
    return what;
  });
  if (state === "suppressed") return { status: "succeeded", detail: `Would send ${what}.` };
  return state === "done"
    ? { status: "succeeded", detail: `Sent ${what}.${note}` }
    : earlierSend(context.run);
});
