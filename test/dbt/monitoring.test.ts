import { expect, it } from "vitest";
import { withoutMonitoring } from "../../functions/dbt/monitoring.ts";
import { makePlan } from "../../functions/dbt/plan.ts";

const node = (type, parents = [], tags = []) => ({ type, name: "", parents, tags, traits: [] });
const graph = {
  jobs: node("source", [], ["late"]),
  staged: node("model"),
  staged_is_unique: node("test", ["staged"]),
  orders: node("model", ["staged"]),
  orders_look_normal: node("test", ["orders"]),
  spend: node("model", ["staged", "jobs"]),
  spend_matches_orders: node("test", ["spend", "orders"]),
};
const plan = makePlan(graph, undefined, [{ name: "late", holds: ["tag:late"] }]);

it("leaves in the main build what it reads from, with the tests that guard it", () => {
  const split = withoutMonitoring(plan, new Set(["jobs", "staged", "staged_is_unique", "spend"]));
  expect(split.planned).toEqual(["staged", "staged_is_unique", "orders", "orders_look_normal"]);
  expect(split.monitoring).toEqual(["spend", "spend_matches_orders"]);
  expect([plan.holds.late.held.length, split.holds.late.held]).toEqual([2, []]);
});

it("sets aside a test that is selected without its model", () => {
  expect(withoutMonitoring(plan, new Set(["orders_look_normal"])).monitoring).toEqual(["orders_look_normal"]);
});

it("also builds nodes that the main selection never had", () => {
  const narrow = makePlan(graph, new Set(["orders"]), []);
  expect(withoutMonitoring(narrow, new Set(["spend"]))).toMatchObject({
    planned: ["orders"],
    monitoring: ["spend"],
  });
});
