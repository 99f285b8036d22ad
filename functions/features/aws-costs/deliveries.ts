// AWS delivers the whole month to date again each day. This decides which copies of it to remove.
import { DateTime } from "luxon";
import type { AwsCostsConfig } from "../../config/steps/aws-costs.ts";
import { count, formatDuration, formatNumber } from "../../lib/text.ts";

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
}

type DeliveryRules = Pick<AwsCostsConfig, "complete_at" | "on_incomplete" | "min_gap">;

/** AWS delivers up to three times a day, and goes on restating a month for some weeks. */
const MAX_DELIVERIES_PER_PERIOD = 200;

export function planDedupe(deliveries: Delivery[], rules: DeliveryRules): DedupePlan {
  const periods = new Map<string, Delivery[]>();
  for (const delivery of deliveries) {
    const key = JSON.stringify([delivery.payer, delivery.period]);
    const copies = periods.get(key) ?? [];
    periods.set(key, copies);
    copies.push(delivery);
  }

  const plan: DedupePlan = { periods: periods.size, remove: [], refusals: [], warnings: [] };
  for (const copies of periods.values()) {
    const { payer, period } = copies[0] as Delivery;
    const subject = `Payer ${payer ?? "(none)"}, period ${period?.slice(0, 10) ?? "(none)"}`;
    const ordered = oldestFirst(copies, rules);
    if (typeof ordered === "string") {
      plan.refusals.push(`${subject}: ${ordered}.`);
      continue;
    }
    const kept = ordered.reduce((complete, next) => (shortfall(next, complete, rules) ? complete : next));
    const position = ordered.indexOf(kept);
    const incomplete = ordered.slice(position + 1);
    plan.remove.push(...ordered.slice(0, position), ...(rules.on_incomplete === "remove" ? incomplete : []));
    const newest = incomplete.at(-1);
    if (!newest) continue;
    const fate =
      rules.on_incomplete === "remove"
        ? `Only ${kept.marker} counts.`
        : `It stays beside ${kept.marker}, so costs count twice until a complete one arrives.`;
    plan.warnings.push(
      `${subject}: the delivery ${newest.marker} is incomplete, as ${shortfall(newest, kept, rules)}. ${fate}`,
    );
  }
  return plan;
}

/** Each delivery repeats the last and adds to it, so one that holds less has not all landed. */
function shortfall(delivery: Delivery, earlier: Delivery, rules: DeliveryRules): string | undefined {
  if (delivery.rows < earlier.rows * rules.complete_at) {
    return `it has ${count(delivery.rows, "row")} against ${formatNumber(earlier.rows)}`;
  }
  const { firstDay, lastDay } = delivery;
  if (!earlier.firstDay || !earlier.lastDay) return undefined;
  if (firstDay && lastDay && firstDay <= earlier.firstDay && lastDay >= earlier.lastDay) return undefined;
  return `its usage does not cover ${earlier.firstDay} to ${earlier.lastDay}`;
}

/** Or else why the period can't be put in order. */
function oldestFirst(copies: Delivery[], rules: DeliveryRules): Delivery[] | string {
  if (copies.some(({ payer, period }) => payer === null || period === null)) {
    return "these rows belong to no payer or no period";
  }
  const unmarked = copies.find(({ marker }) => !marker);
  if (unmarked)
    return `there is no delivery marker on ${count(unmarked.rows, "row")}; mark them, or reload the period`;
  if (copies.length === 1) return copies;
  if (copies.length > MAX_DELIVERIES_PER_PERIOD) {
    return `${formatNumber(copies.length)} different markers are too many to be deliveries (the limit is ${MAX_DELIVERIES_PER_PERIOD})`;
  }

  const areNumbers = copies.every(({ marker }) => /^\d+$/.test(marker ?? ""));
  const ranked = copies
    .map((copy) => ({ copy, rank: areNumbers ? Number(copy.marker) : timeOf(copy.marker ?? "") }))
    .sort((a, b) => a.rank - b.rank);
  for (const [index, { copy, rank }] of ranked.entries()) {
    if (Number.isNaN(rank))
      return `the marker ${copy.marker} is no time or whole number, so the newest is unknown`;
    const gap = rank - (ranked[index - 1]?.rank ?? Number.NEGATIVE_INFINITY);
    const gapMs = areNumbers ? gap * msPerEpochUnit(rank) : gap;
    if (gap === 0 || gapMs < rules.min_gap.ms) {
      return `${copy.marker} is within ${formatDuration(rules.min_gap.ms)} of the marker before it, so both may be parts of one delivery`;
    }
  }
  return ranked.map(({ copy }) => copy);
}

function timeOf(marker: string): number {
  return DateTime.fromISO(marker.replace(/ ?UTC$/, "Z").replace(" ", "T"), { zone: "utc" }).toMillis();
}

/** Loaders count time in seconds down to nanoseconds. Any other number is a counter, whose steps are never too close. */
function msPerEpochUnit(value: number): number {
  const isThisEra = (ms: number): boolean => ms > 1.2e12 && ms < 2e12;
  return [1000, 1, 1e-3, 1e-6].find((unit) => isThisEra(value * unit)) ?? Number.POSITIVE_INFINITY;
}
