// Enters in the record what `sunup dbt` did to the nightly job's incrementals.
import { NIGHTLY } from "../../config/jobs.ts";
import type { Config } from "../../config/schema.ts";
import { dayOf, type Span, union, without } from "../../dbt/dates/spans.ts";
import { isGoodStatus } from "../../dbt/ledger.ts";
import type { RunResults } from "../../dbt/run-results.ts";
import { isoTime } from "../../ports/clock.ts";
import type { Services } from "../services.ts";
import { latestPlan } from "./missing.ts";
import { updateDates } from "./record.ts";
import { noteReplaced, noteTablesBelow } from "./results.ts";
import { settleDates } from "./sync.ts";
import { datesInTable } from "./table-dates.ts";

/** dbt was given `runDate`, unless its arguments said otherwise. So the table is asked, now or by the next run. */
export async function recordManualDates(
  services: Services,
  config: Config,
  { args, results }: RunResults,
  runDate: string,
): Promise<void> {
  const plan = await latestPlan(services, NIGHTLY);
  if (!plan) return;
  const { models } = await settleDates(services, plan.target);
  /** For each model that was replaced, the dates that it now has, where the table can say. */
  const replaced = new Map<string, Span[] | undefined>();
  const tried = results.filter(({ unique_id, status }) => models[unique_id] && status !== "skipped");
  for (const { unique_id: id, status } of tried) {
    const node = plan.graph[id];
    if (!node || args.full_refresh !== true || !isGoodStatus(status)) continue;
    if (node.traits.includes("never-full-refresh") || node.dates?.batch) continue;
    const asks = node.dates?.kind === "by-date" && !node.dates.catches_up;
    replaced.set(id, asks ? await datesInTable(() => services.warehouse(config), node, 0) : undefined);
  }
  if (tried.length === 0) return;
  await updateDates(services.store, plan.target, (dates) => {
    for (const { unique_id: id } of tried) {
      const [model, facts] = [dates.models[id], plan.graph[id]?.dates];
      if (!model) continue;
      if (replaced.has(id) && model.behind?.length) {
        model.behind = [];
        noteTablesBelow(dates, plan, [id], "sunup dbt");
      }
      if (facts?.kind !== "by-date") continue;
      const due = union(model.held, model.lacking);
      if (replaced.has(id)) {
        // Only a first build that asks is_incremental() can load more than its own date.
        const held = replaced.get(id) ?? (facts.branches ? due : []);
        noteReplaced(model, undefined);
        const replaced_at = isoTime(services.clock.nowMs());
        Object.assign(model, { held, lacking: without(due, held), replaced_at });
        if (replaced.get(id) && model.lacking.length === 0) continue;
      }
      model.unsure = union(model.unsure, without(union(model.lacking, [dayOf(runDate)]), model.held));
    }
  });
}
