// A model that starts from its own latest row may pass over a date that was filled later. Its table says if it did.
import { isDated } from "../../dbt/dates/facts.ts";
import { datesIn, type Span, within, without } from "../../dbt/dates/spans.ts";
import type { Plan } from "../../dbt/plan.ts";
import type { RunContext } from "../../runs/context.ts";
import { readDates, type TargetDates, updateDates } from "../../runs/dates/record.ts";
import { noteDateHeld, noteTablesBelow } from "../../runs/dates/results.ts";
import { datesInTable } from "../../runs/dates/table-dates.ts";

/** Before a build, whatever has put the rows there was not this run, so the tables below are out of date. */
export async function checkBehind(
  context: RunContext,
  plan: Plan,
  when: "before" | "after",
): Promise<TargetDates> {
  const { store } = context.services;
  const record = await readDates(store, plan.target);
  const found = new Map<string, Span[]>();
  for (const [id, { behind = [] }] of Object.entries(record.models)) {
    const [node, from] = [plan.graph[id], behind[0]?.[0]];
    if (!node || from === undefined) continue;
    const held = await datesInTable(context.warehouse, node, from);
    const arrived = behind.flatMap((span) => within(held ?? [], span));
    if (arrived.length > 0) found.set(id, arrived);
  }
  if (found.size === 0) return record;
  return updateDates(store, plan.target, (dates) => {
    for (const [id, spans] of found) {
      const model = dates.models[id];
      if (!model) continue;
      model.behind = without(model.behind ?? [], spans);
      if (isDated(plan.graph[id]))
        for (const date of datesIn(spans)) noteDateHeld(dates, id, model.name, date);
      if (when === "before") noteTablesBelow(dates, plan, [id], "dbt");
    }
  });
}
