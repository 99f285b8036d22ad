// Keeps an appending model from getting a date that another run has already given it.
import { appendsEveryTime } from "../../dbt/appends/traits.ts";
import type { Caveat } from "../../dbt/caveat.ts";
import { dateAt, dayOf, overlaps } from "../../dbt/dates/spans.ts";
import type { GraphNode } from "../../dbt/graph.ts";
import { type Invocation, isGoodStatus, wasKilled } from "../../dbt/ledger.ts";
import { shellLine } from "../../lib/text.ts";
import type { StepContext } from "../../runner/step.ts";
import type { RecordedCaveats } from "../../runs/caveats/stored.ts";
import { missingDatesCaveat } from "../../runs/dates/caveats.ts";
import type { ModelDates } from "../../runs/dates/record.ts";
import { SKIPPED_SUFFIX } from "../../runs/dates/results.ts";
import { datesInTable } from "../../runs/dates/table-dates.ts";
import { askTable } from "./table.ts";

export interface DateDecision {
  /** Why the model is kept from dbt. */
  skip?: string;
  caveat?: Caveat;
  /** What the table has shown. */
  learnt?: "has-date" | "no-table";
}

export const HELD_DATES_CHECK = "held-dates";

/** The models that the run skipped because they might hold its date. A resume decides on them again. */
export function modelsInDoubt({ found }: RecordedCaveats): string[] {
  return (found[HELD_DATES_CHECK] ?? []).flatMap(({ kind, unique_id }) =>
    kind === "missing-dates" ? unique_id : [],
  );
}

/** Later rows were computed without this date, and appending can't correct them. */
async function decideEarlierDate(
  { run, warehouse }: StepContext,
  id: string,
  node: GraphNode,
): Promise<DateDecision> {
  const day = dayOf(run.run_date);
  const end = (await datesInTable(warehouse, node, day[1]))?.at(-1)?.[1];
  if (end === undefined) return {};
  const range = ["--from", run.run_date, "--to", dateAt(end - 1)];
  const command = shellLine(["sunup", "backfill", ...range, "--select", `${node.name}+`]);
  const message =
    `${node.name} carries values over from date to date, so ${run.run_date} was not appended before later dates. ` +
    `Delete the rows of those dates, and then: ${command}`;
  return { skip: message, caveat: { ...missingDatesCaveat(id, node.name, [day]), message, command } };
}

/** Undefined for a model that can be built twice, and for one whose earlier try in this run is guarded there. */
export async function decideDatedAppend(
  context: StepContext,
  { id, node, model }: { id: string; node: GraphNode; model: ModelDates | undefined },
  invocations: Invocation[],
  isPast: boolean,
): Promise<DateDecision | undefined> {
  const { run, job } = context;
  const { run_date: date } = run;
  if (node.dates?.kind !== "by-date" || !appendsEveryTime(node)) return undefined;
  if (job.dbt.full_refresh && !node.traits.includes("never-full-refresh")) return undefined;
  if (node.dates.follows_time && !run.backfill) return undefined;
  const day = dayOf(date);
  const isHeld = overlaps(model?.held ?? [], day);
  const tries = invocations
    .filter(({ key }) => !key.endsWith(SKIPPED_SUFFIX))
    // A kill may have come before the model's start was recorded.
    .flatMap((one) => one.nodes[id]?.status ?? (wasKilled(one) && one.intended.includes(id) ? "started" : []))
    .filter((status) => status !== "skipped");
  if (tries.some(isGoodStatus) || (tries.length > 0 && !isHeld)) return undefined;

  const isUnsure = overlaps(model?.unsure ?? [], day);
  if (!isHeld && !isPast && !isUnsure && model?.held.length) return undefined;
  const answer = await askTable(context, node, isHeld && !node.dates.carries_over ? undefined : date);
  if (answer.state === "no-table") return { learnt: "no-table" };
  // An empty decision lets it build, and ends the caveat of an earlier one.
  if (answer.state === "empty" || answer.state === "lacks-date") {
    const isOutOfOrder = isPast && node.dates.carries_over && !run.backfill?.force;
    return isOutOfOrder ? decideEarlierDate(context, id, node) : {};
  }
  const isKnownAbsent = !isUnsure && (!isPast || day[0] >= (model?.known_from ?? Infinity));
  const doubt = !isHeld && answer.state === "unknown" ? answer.reason : undefined;
  if (doubt && isKnownAbsent) return {};

  if (run.backfill?.force) {
    const message = `${node.name} ${doubt ? "may have held" : "already held"} ${date}, and --force appended it.`;
    const dates = [{ from: date, to: date }];
    return { caveat: { kind: "possible-duplicates", unique_id: id, message, dates } };
  }
  if (!doubt) return { skip: `${node.name} already holds ${date}, so it is skipped.`, learnt: "has-date" };
  const command = shellLine([
    "sunup",
    "backfill",
    "--from",
    date,
    "--to",
    date,
    "--select",
    `${node.name}+`,
    "--force",
  ]);
  const message = `${node.name} may already hold ${date}, so nothing was appended: ${doubt}. If it lacks that date: ${command}`;
  return { skip: message, caveat: { ...missingDatesCaveat(id, node.name, [day]), message, command } };
}
