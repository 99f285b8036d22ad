// What a night reuses, and why it builds the rest. test/life checks that the tables are right.
import { expect, test } from "vitest";
import { BuildSet } from "../../../functions/dbt/reuse/build-set.ts";
import { logTablesOf, onlyGrants } from "../../../functions/dbt/reuse/hooks.ts";
import { artifactKey } from "../../../functions/runs/keys.ts";
import { project, reusingPipeline } from "./support.ts";

test("a night builds what has changed, and starts no dbt for the rest", async () => {
  const { shop, next } = await reusingPipeline({ project, config: { docs: { enabled: true } } });
  const artifact = async (run, name: string) =>
    JSON.parse((await shop.services.store.read(artifactKey(run, name)))?.text ?? "");
  const first = await next();
  expect(first.nodes).toMatchObject({ succeeded: 5, reused: 0 });

  const quiet = await next();
  expect(quiet).toMatchObject({
    status: "succeeded",
    dbt: ["freshness"],
    nodes: { succeeded: 5, reused: 5, warned: 1 },
    caveats: [{ kind: "test-warning", is_new: false }],
  });
  expect(await artifact(quiet, "catalog.json")).toEqual(await artifact(first, "catalog.json"));
  const { results } = await artifact(quiet, "run_results.json");
  expect(results.map(({ status }) => status).sort()).toEqual([...Array(4).fill("success"), "warn"]);

  await shop.sql("update raw.orders set value = 11");
  const changed = await next();
  expect(changed.built).toEqual({ staged: "input-changed", total: "upstream" });
  expect(changed.dbt).toEqual(["freshness", "build", "docs"]);
  const { nodes } = await artifact(changed, "manifest.json");
  expect(nodes["model.shop.people"].compiled_code).toContain("rates");

  await shop.sql(
    "create or replace view analytics.staged as select 1 as id, 0 as value; drop table analytics.people",
  );
  expect((await next()).built).toEqual({
    ...{ staged: "output-changed", total: "upstream" },
    ...{ people: "output-missing", doubtful: "upstream" },
  });
  expect((await next({}, 5)).built).toEqual({ rates: "max-age", people: "upstream", doubtful: "upstream" });
  expect((await next({ rebuild: ["rates"] })).nodes.reused).toBe(0);

  const [key] = await shop.services.store.list("reuse/");
  await shop.services.store.write(key, "{");
  const damaged = await next();
  expect(damaged).toMatchObject({ status: "succeeded", nodes: { reused: 0 } });
  expect(damaged.steps.find(({ name }) => name === "build")).toMatchObject({
    status: "warning",
    detail: expect.stringContaining("is damaged"),
  });
  expect((await next()).nodes.reused).toBe(5);
});

test("a model is built with its unit test, and with whatever it reads without ref", () => {
  const node = (type: string, ...parents: string[]) => ({ type, name: "", parents, tags: [], traits: [] });
  const graph = {
    ...{ a: node("model"), unit: node("unit_test", "a"), unplanned: node("model", "a") },
    ...{ b: node("model", "unplanned"), reader: node("model"), other: node("model") },
  };
  const due = ["a", "unit", "b", "reader", "other"];
  const set = new BuildSet({ graph, planned: due, holds: {} }, due);
  set.add((id) => (id === "unit" ? { kind: "code" } : undefined));
  set.link([["b", "reader"]]);
  expect(Object.fromEntries(set.reasons)).toEqual({
    unit: { kind: "code" },
    a: { kind: "unit-test", test: "unit" },
    b: { kind: "upstream", parent: "a", origin: "a" },
    reader: { kind: "upstream", parent: "b", origin: "a" },
    other: { kind: "unchanged" },
  });
});

test("two built nodes that dbt's graph doesn't order bring all above them", () => {
  const node = (...parents: string[]) => ({ type: "model", name: "", parents, tags: [], traits: [] });
  const graph = {
    ...{ writer: node(), above: node(), reader: node("above") },
    ...{ other: node(), child: node("writer", "other") },
  };
  const due = Object.keys(graph);
  const set = new BuildSet({ graph, planned: due, holds: {} }, due);
  const pairs = ["reader", "child"].map((reader) => ["writer", reader]);
  set.link(pairs);
  set.keepOrder(pairs);
  expect(set.reusable).toEqual(due);
  set.add((id) => (id === "writer" ? { kind: "code" } : undefined));
  set.keepOrder(pairs);
  expect(set.reusable).toEqual(["other"]);
  expect(set.reasons.get("above")).toEqual({ kind: "order", writer: "writer", reader: "reader" });
});

test.each([
  ["GRANT select on {{ this }} to {{ var('role') }}; revoke all on {{ this }} from public;", true],
  [
    "{{ share(this) }}\n{% macro share(t) %}{% for r in roles %}grant select on {{ t }} to {{ r }};{% endfor %}{% endmacro %}",
    true,
  ],
  ["grant select on {{ this }} to bi; delete from {{ this }}", false],
  ["{{ var('hook') }}", false],
  ["{{ tidy() }}\n{% macro tidy() %}{% do run_query('vacuum') %}{% endmacro %}", false],
])("whether the hook %j only grants", (text, expected) => expect(onlyGrants(text)).toBe(expected));

test.each([
  ["create schema if not exists audit; set search_path = audit", []],
  [
    "create table if not exists a.Runs (id text); insert into {{ target.schema }}.runs (id) values ('x')",
    ["runs", "runs"],
  ],
  ["insert into raw.orders select * from raw.inbox", undefined],
  ["insert into {{ var('table') }} values (1)", undefined],
  ["insert into raw.log_{{ var('day') }} values (1)", undefined],
  ["call load_all()", undefined],
  ["{% do run_query(sql) %}", undefined],
])("the start hook %j keeps logs in %j", (text, tables) => expect(logTablesOf([text])).toEqual(tables));
