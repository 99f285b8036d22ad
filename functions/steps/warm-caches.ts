import { cardQueries } from "../integrations/metabase/dashboard.ts";
import {
  chooseDashboards,
  type DashboardOutcome,
  invalidateAll,
  readDashboards,
  warmAll,
} from "../integrations/metabase/warm.ts";
import { hasFailure, warmingReport } from "../integrations/metabase/warm-report.ts";
import { count } from "../lib/text.ts";
import { DOWNSTREAM } from "../runner/claims.ts";
import type { StepResult } from "../runner/step.ts";
import type { RunRecord } from "../runs/record.ts";
import { metabaseStep } from "./shared/metabase-step.ts";

function dataChangedAtMs({ request, owner, steps, created_at }: RunRecord): number {
  // A manual dbt run has built since the night did, and ended just before it asked for this.
  if (request.step === DOWNSTREAM) return Date.parse(owner.since);
  return Date.parse(steps.build?.finished_at ?? created_at);
}

function preview(outcomes: DashboardOutcome[]): StepResult {
  const lines = outcomes.map(({ label, dashboard, error }) =>
    dashboard
      ? `${label}: would warm ${count(cardQueries(dashboard).queries.length, "card")}.`
      : `${label}: ${error}`,
  );
  return { status: outcomes.some(hasFailure) ? "failed" : "succeeded", detail: lines.join("\n") };
}

export const step = metabaseStep("warm", async ({ run, clock, signal, effect }, metabase, { warm, send }) => {
  const ids = await chooseDashboards(metabase, warm);
  if (ids.length === 0) return { status: "warning", detail: "Metabase shows this key no dashboard." };
  // The dashboard to send is invalidated now as well. Doing that later would cool the cards that it shares.
  const all = await readDashboards(
    metabase,
    [...new Set([...ids, ...(send ? [send.dashboard] : [])])],
    warm.concurrency,
  );
  const outcomes = all.slice(0, ids.length);
  const builtAtMs = dataChangedAtMs(run);
  const isDone = await effect(`invalidate and warm ${count(ids.length, "Metabase dashboard")}`, async () => {
    await invalidateAll(metabase, all, warm.concurrency);
    // Once the signal aborts, each call that is left fails at once, and is reported with its card.
    const pause = (ms: number): Promise<void> => clock.sleep(ms, signal).catch(() => undefined);
    await warmAll({ metabase, config: warm, builtAtMs, pause }, outcomes);
  });
  if (!isDone) return preview(outcomes);

  const cards = outcomes.flatMap((outcome) => outcome.cards);
  const having = (wanted: string): number => cards.filter(({ status }) => status === wanted).length;
  const fallsShort = having("stale") > 0 || (having("warmed") === 0 && cards.length > 0);
  const invalidated = all.filter(({ invalidation }) => invalidation === "invalidated").map(({ id }) => id);
  return {
    status: outcomes.some(hasFailure) ? "failed" : fallsShort ? "warning" : "succeeded",
    detail: warmingReport(outcomes),
    data: { invalidated, cards: cards.length, warmed: having("warmed"), failed: having("failed") },
  };
});
