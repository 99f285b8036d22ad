import { batchAt, dateAt, hourOf } from "../../dbt/dates/spans.ts";
import type { Plan } from "../../dbt/plan.ts";
import { UsageError } from "../../lib/errors.ts";
import { MAX_BACKFILL_DATES } from "../backfill.ts";
import { readJobState } from "../job-state.ts";
import type { Backfill } from "../request.ts";
import type { Services } from "../services.ts";
import { readDates } from "./record.ts";

/** Throws when a backfill would change a model's later dates, and stop before it has built them again. */
export async function refuseShortRange(
  services: Services,
  plan: Plan,
  dated: string[],
  backfill: Backfill,
): Promise<void> {
  const to = backfill.dates.at(-1);
  const ids = dated.filter((id) => plan.graph[id]?.dates?.changes_later);
  if (!to || backfill.missing || ids.length === 0) return;
  const { models } = await readDates(services.store, plan.target);
  const { last_built_date } = await readJobState(services, backfill.base_job);
  for (const id of ids) {
    const { name, dates: { batch } = {} } = plan.graph[id] ?? {};
    const heldUntil = models[id]?.held.at(-1)?.[1];
    // A range at the limit can't be longer. The dates after it are then recorded as missing.
    if (heldUntil === undefined || (!batch && backfill.dates.length === MAX_BACKFILL_DATES)) continue;
    const end = dateAt(Math.min(heldUntil, batch ? batchAt(hourOf(to), batch.size, 1) : Infinity) - 1);
    const needed = last_built_date && last_built_date < end ? last_built_date : end;
    if (to >= needed) continue;
    throw new UsageError(
      `Building ${name} for ${to} would change or delete its rows for later dates. ` +
        `Give --to ${needed}, which builds those again, or --exclude ${name}.`,
    );
  }
}
