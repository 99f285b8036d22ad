import { describe, expect, it } from "vitest";
import { costsSchema } from "../../functions/config/steps/costs.ts";
import {
  billedCost,
  costWarnings,
  reportedCost,
  spendByUser,
  withRun,
} from "../../functions/warehouse/costs.ts";

const TIB = 2 ** 40;
const config = (settings = {}) => costsSchema.parse(settings);
const long = `test.shop.${"x".repeat(60)}`;
const invocations = [
  {
    nodes: { "model.shop.Orders": { status: "error", seconds: 4 }, "model.shop.late": { status: "skipped" } },
  },
  {
    nodes: {
      "model.shop.Orders": { status: "success", seconds: 6, bytes_billed: TIB, slot_ms: 7_200_000 },
      [`${long}.a`]: { status: "pass", seconds: 1, bytes_billed: TIB / 2 },
      [`${long}.b`]: { status: "pass", seconds: 1 },
    },
  },
];
const job = (user, node, tib, ofInvocations = true) => ({
  user,
  node,
  ofInvocations,
  jobs: 1,
  bytesBilled: tib * TIB,
  slotMs: 0,
});

it("adds up time over every attempt", () => {
  const cost = reportedCost(invocations, "seconds", config());
  expect(cost.total).toBe(12);
  expect(cost.nodes).toHaveLength(3);
  expect(cost.nodes[0]).toEqual({ name: "model.shop.Orders", amount: 10 });
});

it("prices bytes, or slot time for a reservation", () => {
  expect(reportedCost(invocations, "usd", config()).total).toBe(9.375);
  expect(reportedCost(invocations, "usd", config({ price_per_slot_hour: "$0.04" })).total).toBe(0.08);
});

it("prefers BigQuery's figures, and doesn't guess at a label that two nodes share", () => {
  const jobs = [
    job("dbt", "model.shop.Orders", 1),
    job("dbt", "model_shop_orders", 2),
    job("dbt", long.replaceAll(".", "_").slice(0, 63), 4),
    job("dbt", null, 8),
    job("analyst", null, 16, false),
  ];
  const prices = config({ price_per_tib: 1 });
  expect(billedCost(invocations, jobs, prices)).toMatchObject({
    total: 15,
    nodes: [
      { name: "model.shop.Orders", amount: 3 },
      { name: `${long}.a`, amount: 0.5 },
      { name: `${long}.b`, amount: 0 },
    ],
  });
  expect(spendByUser(jobs, prices)).toEqual([
    { name: "analyst", amount: 16 },
    { name: "dbt", amount: 15 },
  ]);
});

describe("warnings", () => {
  const night = (day, total, unit = "usd") => ({
    scheduled_at: `2026-01-${10 + day}T09:00:00.000Z`,
    unit,
    total,
  });
  const warn = (total, totals, settings = {}, unit = "usd") =>
    costWarnings(
      { unit, total, nodes: [], seconds: 90 },
      night(15, 0).scheduled_at,
      [...totals.map((past, day) => night(day, past)), night(15, total), night(16, 9999)],
      config(settings),
    );

  it("cover the budgets", () => {
    expect(warn(1200, [], { budget: "$1,200" })).toEqual([]);
    expect(warn(25.5, [], { budget: 25, time_budget: "1m" })).toEqual([
      "The night cost $25.50, over its budget of $25.00.",
      "The night's nodes took 1m 30s, over the time budget of 1m.",
    ]);
    expect(warn(90, [], { budget: 25 }, "seconds")).toEqual([]);
  });

  it("compare with the median of earlier nights in the same unit", () => {
    expect(warn(16, [9, 500, 11, 1])).toEqual([
      "The night cost $16.00, 60% above the median of $10.00 over the last 4 nights.",
    ]);
    expect(warn(15, [9, 500, 11, 1])).toEqual([]);
    expect(warn(16, [1, 1, 1, 1, 16, 16, 16], { recent_nights: 3 })).toEqual([]);
    expect(warn(900, [1, 1, 1], {}, "seconds")).toEqual([]);
  });

  it("need three nights, and more than small change", () => {
    expect(warn(100, [1, 1])).toEqual([]);
    expect(warn(0.04, [0.01, 0.01, 0.01])).toEqual([]);
  });

  it("count a night once when it is checked twice", () => {
    expect(withRun([night(1, 5), night(2, 5)], night(1, 7))).toEqual([night(1, 7), night(2, 5)]);
  });
});

it("refuses 6,25, which could be 6.25 or 625", () => {
  expect(costsSchema.safeParse({ price_per_tib: "6,25" }).error?.message).toContain(
    "not an amount in dollars",
  );
});
