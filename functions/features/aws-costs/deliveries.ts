// AWS delivers the whole month to date again each day. This decides which copies of it to remove.
import type { AwsCostsConfig } from "../../config/steps/aws-costs.ts";
import { count, formatDuration, formatNumber } from "../../lib/text.ts";
import { readMarker } from "./markers.ts";

/** The rows that share a payer, a period and a marker. All are as the warehouse casts them to text. */
export interface Delivery {
  payer: string | null;
  period: string | null;
  marker: string | null;
  rows: number;
  /** The first and last day of usage, as YYYY-MM-DD, when there is such a column. */
  firstDay?: string | null;
  lastDay?: string | null;
}

export interface DedupePlan {
  periods: number;
  remove: Delivery[];
  /** Periods that are left as they are, each with why. */
  refusals: string[];
  warnings: string[];
  /** Why a period may still count twice once `remove` is gone. */
  doubled: string[];
  /** How many periods with several deliveries have changed since the count before. */
  loading: number;
}

type DeliveryRules = Pick<
  AwsCostsConfig,
  "complete_at" | "on_incomplete" | "min_gap" | "whole_deliveries" | "loads_in_batches"
>;

/** Markers within min_gap of each other, oldest first, summed under the last of them. */
interface DeliveryGroup extends Delivery {
  batches: Delivery[];
}

/** AWS delivers up to three times a day, and goes on restating a month for some weeks. */
const MAX_DELIVERIES_PER_PERIOD = 200;

function byPeriod(deliveries: Delivery[]): Map<string, Delivery[]> {
  const periods = new Map<string, Delivery[]>();
  for (const delivery of deliveries) {
    const key = JSON.stringify([delivery.payer, delivery.period]);
    const copies = periods.get(key) ?? [];
    periods.set(key, copies);
    copies.push(delivery);
  }
  return periods;
}

/** `before` is an earlier count of the same table. A period that has changed since is still loading. */
export function planDedupe(deliveries: Delivery[], rules: DeliveryRules, before = deliveries): DedupePlan {
  const [periods, earlier] = [byPeriod(deliveries), byPeriod(before)];
  const plan: DedupePlan = {
    periods: periods.size,
    remove: [],
    refusals: [],
    warnings: [],
    doubled: [],
    loading: 0,
  };
  for (const [key, copies] of periods) {
    const { payer, period } = copies[0] as Delivery;
    const subject = `Payer ${payer ?? "(none)"}, period ${period?.slice(0, 10) ?? "(none)"}`;
    const leaveDoubled = (list: string[], why: string): void => {
      list.push(`${subject}: ${why}.`);
      plan.doubled.push(`${subject}: ${why}.`);
    };
    const ordered = oldestFirst(copies, rules);
    if (typeof ordered === "string") {
      leaveDoubled(plan.refusals, ordered);
      continue;
    }
    if (ordered.length > 1 && JSON.stringify(earlier.get(key)) !== JSON.stringify(copies)) {
      plan.loading++;
      leaveDoubled(plan.warnings, "rows are still arriving");
      continue;
    }
    const kept = ordered.reduce((whole, next) => (shortfall(next, whole, rules) ? whole : next));
    if (!rules.loads_in_batches && mayRepeatRows(kept)) {
      const gap = formatDuration(rules.min_gap.ms);
      leaveDoubled(
        plan.refusals,
        `${kept.marker} is within ${gap} of the marker before it, so both may be parts of one delivery. If they are, set aws_costs.loads_in_batches; if not, lower min_gap`,
      );
      continue;
    }
    const position = ordered.indexOf(kept);
    const incomplete = ordered.slice(position + 1);
    const removed = [...ordered.slice(0, position), ...(rules.on_incomplete === "remove" ? incomplete : [])];
    plan.remove.push(...removed.flatMap(({ batches }) => batches));
    const newest = incomplete.at(-1);
    if (!newest) continue;
    const finding = `the delivery ${newest.marker} is incomplete, as ${shortfall(newest, kept, rules)}`;
    if (rules.on_incomplete === "remove")
      plan.warnings.push(`${subject}: ${finding}. Only ${kept.marker} counts.`);
    else
      leaveDoubled(
        plan.warnings,
        `${finding}. It stays beside ${kept.marker}. If it is whole, add "${newest.marker}" to aws_costs.whole_deliveries`,
      );
  }
  return plan;
}

/** Each delivery repeats the last and adds to it, so one that holds less may not all have landed. */
function shortfall(delivery: DeliveryGroup, earlier: Delivery, rules: DeliveryRules): string | undefined {
  if (rules.whole_deliveries.includes(delivery.marker ?? "")) return undefined;
  if (delivery.rows < earlier.rows * rules.complete_at) {
    return `it has ${count(delivery.rows, "row")} against ${formatNumber(earlier.rows)}`;
  }
  const { firstDay, lastDay } = delivery;
  if (!earlier.firstDay || !earlier.lastDay) return undefined;
  if (firstDay && lastDay && firstDay <= earlier.firstDay && lastDay >= earlier.lastDay) return undefined;
  return `its usage does not cover ${earlier.firstDay} to ${earlier.lastDay}`;
}

/** A load that ran twice looks like two batches, unless they hold different days. */
function mayRepeatRows({ batches }: DeliveryGroup): boolean {
  const isBefore = (a: Delivery, b: Delivery): boolean =>
    Boolean(a.lastDay && b.firstDay && a.lastDay < b.firstDay);
  return batches.some((a, index) => batches.slice(0, index).some((b) => !isBefore(a, b) && !isBefore(b, a)));
}

function groupOf(batches: Delivery[]): DeliveryGroup {
  const days = batches
    .flatMap(({ firstDay, lastDay }) => [firstDay, lastDay])
    .filter(Boolean)
    .sort();
  const rows = batches.reduce((sum, batch) => sum + batch.rows, 0);
  return { ...(batches.at(-1) as Delivery), rows, firstDay: days[0], lastDay: days.at(-1), batches };
}

/** Or else why the period can't be put in order. */
function oldestFirst(copies: Delivery[], rules: DeliveryRules): DeliveryGroup[] | string {
  if (copies.some(({ payer, period }) => payer === null || period === null)) {
    return "these rows belong to no payer or no period";
  }
  const unmarked = copies.find(({ marker }) => !marker);
  if (unmarked)
    return `there is no delivery marker on ${count(unmarked.rows, "row")}; mark them, or reload the period`;
  if (copies.length === 1) return [groupOf(copies)];
  if (copies.length > MAX_DELIVERIES_PER_PERIOD) {
    return `${formatNumber(copies.length)} different markers are too many to be deliveries (the limit is ${MAX_DELIVERIES_PER_PERIOD})`;
  }

  const ranked = copies
    .map((copy) => ({ copy, ...readMarker(copy.marker ?? "") }))
    .sort((a, b) => a.rank - b.rank);
  const unread = ranked.find(({ rank }) => Number.isNaN(rank));
  if (unread) return `the marker ${unread.copy.marker} is no time or whole number, so the newest is unknown`;
  if (new Set(ranked.map(({ isTime }) => isTime)).size > 1)
    return "some markers are times and others are not, so the newest is unknown";
  const groups: Delivery[][] = [];
  for (const [index, { copy, rank, isTime }] of ranked.entries()) {
    const gap = rank - (ranked[index - 1]?.rank ?? Number.NEGATIVE_INFINITY);
    if (gap === 0 || (isTime && gap < rules.min_gap.ms)) groups.at(-1)?.push(copy);
    else groups.push([copy]);
  }
  return groups.map(groupOf);
}
