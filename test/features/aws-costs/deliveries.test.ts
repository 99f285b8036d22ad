import fc from "fast-check";
import { expect, it } from "vitest";
import { awsCostsSchema } from "../../../functions/config/steps/aws-costs.ts";
import { planDedupe } from "../../../functions/features/aws-costs/deliveries.ts";

const rules = (settings = {}) =>
  awsCostsSchema.parse({ table: "aws.cur", delivery_column: "loaded_at", ...settings });
const copy = (marker, rows, fields = {}) => ({
  payer: "111",
  period: "2026-01-01 00:00:00+00",
  marker,
  rows,
  ...fields,
});
const removed = (deliveries, settings = {}) =>
  planDedupe(deliveries, rules(settings)).remove.map(({ marker }) => marker);

it.each([
  ["counters", "9", "10"],
  ["dates", "2026-01-30", "2026-01-31"],
  ["dates as numbers", "20260130", "20260131"],
  ["times in two zones", "2026-01-31 09:00:00+05", "2026-01-31 08:00:00.123456+00"],
  ["times as BigQuery exports them", "2026-01-30 09:00:00 UTC", "2026-01-31 09:00:00 UTC"],
  ["assembly ids that are times", "20260130T090000Z", "20260131T090000Z"],
  ["nanoseconds", "1769763600000000000", "1769850000000000000"],
])("orders %s", (_, older, newer) => {
  expect(removed([copy(newer, 10), copy(older, 10)])).toEqual([older]);
});

it("keeps a closed month, and another payer's only delivery", () => {
  const deliveries = [
    copy("1", 10, { period: "2025-12-01" }),
    copy("2", 10, { payer: "222" }),
    copy("2", 10),
    copy("3", 11),
  ];
  expect(planDedupe(deliveries, rules())).toEqual({
    periods: 3,
    remove: [copy("2", 10)],
    refusals: [],
    warnings: [],
    doubled: [],
    loading: 0,
  });
});

it("keeps the newest complete delivery beside a newer one that is short, and warns", () => {
  const deliveries = [copy("1", 90), copy("2", 100), copy("3", 94)];
  expect(removed(deliveries)).toEqual(["1"]);
  expect(planDedupe(deliveries, rules()).warnings).toEqual([
    "Payer 111, period 2026-01-01: the delivery 3 is incomplete, as it has 94 rows against 100. " +
      'It stays beside 2. If it is whole, add "3" to aws_costs.whole_deliveries.',
  ]);
  expect(removed(deliveries, { on_incomplete: "remove" })).toEqual(["1", "3"]);
  expect(removed([...deliveries, copy("4", 99)])).toEqual(["1"]);
  expect(removed([...deliveries, copy("4", 100)])).toEqual(["1", "2", "3"]);
  expect(removed(deliveries, { whole_deliveries: "3" })).toEqual(["1", "2"]);
});

it("removes nothing from a period that has changed since the count before", () => {
  const plan = planDedupe([copy("1", 100), copy("2", 104)], rules(), [copy("1", 100), copy("2", 101)]);
  expect(plan).toMatchObject({
    remove: [],
    loading: 1,
    doubled: [expect.stringContaining("still arriving")],
  });
});

it.each([
  ["20260314090000000", "20260314090004000"],
  ["20260314095959", "20260314100003"],
  ["202603142359", "202603150001"],
  ["260314090000", "260314090004"],
  ["20260314090000000000", "20260314090004000000"],
  ["20260314_090000", "20260314_090004"],
  ["1769850000.25", "1769850004.5"],
])("never takes the batches %s and %s for two deliveries", (first, second) => {
  const batches = [copy(first, 50), copy(second, 60)];
  expect(planDedupe(batches, rules())).toMatchObject({
    remove: [],
    doubled: [expect.stringContaining("parts of one")],
  });
  expect(planDedupe(batches, rules({ loads_in_batches: true }))).toMatchObject({ remove: [], doubled: [] });
});

it("adds up batches that hold different days, and removes all the batches of an older load", () => {
  const days = (first, last) => ({ firstDay: `2026-01-0${first}`, lastDay: `2026-01-0${last}` });
  const older = [copy("20260313090000", 50, days(1, 4)), copy("20260313090004", 50, days(1, 4))];
  const newer = [copy("20260314090000", 60, days(1, 2)), copy("20260314090004", 50, days(3, 5))];
  expect(planDedupe([...older, ...newer], rules())).toMatchObject({ remove: older, doubled: [] });
});

it("doesn't take the next day's rows for a new copy of the month", () => {
  const day = (date) => ({ firstDay: date, lastDay: date });
  expect(removed([copy("1", 100, day("2026-01-01")), copy("2", 100, day("2026-01-02"))])).toEqual([]);
});

it.each([
  [[copy(null, 5), copy("1", 5), copy("2", 5)], "no delivery marker on 5 rows"],
  [[copy("1", 5, { payer: null }), copy("2", 5, { payer: null })], "no payer or no period"],
  [[copy("6f1e-aa", 5), copy("0b2c-bb", 5)], "the newest is unknown"],
  [[copy("2026-01-31 09:00:00", 5), copy("2026-01-31 09:00:40", 5)], "parts of one delivery"],
  [[copy("1769850000000", 5), copy("1769850040000", 5)], "parts of one delivery"],
  [[copy("1", 5), copy("01", 5)], "parts of one delivery"],
  [Array.from({ length: 201 }, (_, index) => copy(String(index), 1)), "too many to be deliveries"],
])("refuses period %#, and mends the others", (deliveries, reason) => {
  const other = [copy("1", 5, { payer: "222" }), copy("2", 5, { payer: "222" })];
  const plan = planDedupe([...deliveries, ...other], rules());
  expect(plan.refusals).toEqual([expect.stringContaining(reason)]);
  expect(plan.remove).toEqual([other[0]]);
});

it("always leaves each period a delivery, and finds nothing more to remove the second time", () => {
  const sizes = fc.array(fc.tuple(fc.constantFrom("111", "222"), fc.integer({ min: 1, max: 100 })));
  const property = fc.property(sizes, fc.constantFrom("keep", "remove"), (pairs, on_incomplete) => {
    const deliveries = pairs.map(([payer, rows], index) => copy(String(index), rows, { payer }));
    const { remove } = planDedupe(deliveries, rules({ on_incomplete }));
    const left = deliveries.filter((delivery) => !remove.includes(delivery));
    expect(new Set(left.map(({ payer }) => payer))).toEqual(new Set(pairs.map(([payer]) => payer)));
    expect(removed(left, { on_incomplete })).toEqual([]);
  });
  fc.assert(property, { seed: 1, numRuns: 100 });
});
