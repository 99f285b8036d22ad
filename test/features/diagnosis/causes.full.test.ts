// Each break, on real SQL under the model of dbt. real-dbt.full.test.ts has dbt's own errors.
import { expect, test } from "vitest";
import { type ModelPipeline, modelPipeline } from "../../support/model-dbt/pipeline.ts";
import { afterGoodNight, diagnosedNight, MODELS, replaceIn, SHOP } from "./shop.ts";

type Break = (pipeline: ModelPipeline) => unknown;

const sql =
  (statement: string): Break =>
  (pipeline) =>
    pipeline.sql(statement);
const edit =
  (model: keyof typeof MODELS, from: string, to: string): Break =>
  (pipeline) =>
    replaceIn(pipeline, model, from, to);
const both =
  (...breaks: Break[]): Break =>
  async (pipeline) => {
    for (const one of breaks) await one(pipeline);
  };
const newOrder = (values: string) => sql(`insert into raw.orders values (${values})`);
const goodOrder = newOrder("9, 1, 5, '1', 'open'");
const harmlessEdit = edit(
  "orders",
  "  o.status,",
  "  o.status,\n  upper(o.status) as label, -- for the charts",
);
const [ORDERS, CUSTOMERS] = ["source.shop.raw.orders", "source.shop.raw.customers"];

const BREAKS: [string, Break, string, string | null][] = [
  ["a renamed source column", sql("alter table raw.orders rename amount to total"), "source-schema", ORDERS],
  ["a dropped source column", sql("alter table raw.customers drop name"), "source-schema", CUSTOMERS],
  ["a retyped source column", sql("alter table raw.orders alter amount type text"), "source-schema", ORDERS],
  ["a dropped source table", sql("drop table raw.customers"), "source-schema", CUSTOMERS],
  [
    "a dropped column beside a harmless edit",
    both(sql("alter table raw.payments rename order_id to oid"), harmlessEdit),
    "source-schema",
    "source.shop.raw.payments",
  ],
  ["a misspelt column", edit("orders", "o.cents", "o.cnets"), "code-change", "model.shop.orders"],
  [
    "a misspelt column beside a new source column",
    both(edit("orders", "o.cents", "o.cnets"), sql("alter table raw.orders add note text")),
    "code-change",
    "model.shop.orders",
  ],
  [
    "a column renamed in a view, below an ephemeral model",
    both(edit("stg_customers", "  name", "  name as full_name"), harmlessEdit),
    "code-change",
    "model.shop.stg_customers",
  ],
  ["an edit of an ephemeral model", edit("named", "*", "customer_id"), "code-change", "model.shop.named"],
  [
    "an edit of a macro",
    (pipeline) => pipeline.edit({ macros: { "cents(column)": "{{ column }} * * 100" } }),
    "code-change",
    "macro.shop.cents",
  ],
  [
    "a macro that makes bad rows",
    both(goodOrder, (pipeline) => pipeline.edit({ macros: { "cents(column)": "{{ column }} * -100" } })),
    "code-change",
    "macro.shop.cents",
  ],
  ["a duplicate", newOrder("4, 3, 5, '1', 'open'"), "source-data", ORDERS],
  [
    "a duplicate that a join multiplies",
    sql("insert into raw.customers values (2, 'Twice')"),
    "source-data",
    CUSTOMERS,
  ],
  [
    "the same beside a harmless edit",
    both(sql("insert into raw.customers values (1, 'Twice')"), harmlessEdit),
    "source-data",
    CUSTOMERS,
  ],
  [
    "a bad value beside an edit of that very column",
    both(newOrder("9, 1, 5, '1', 'lost'"), edit("stg_orders", "  status", "  trim(status) as status")),
    "source-data",
    ORDERS,
  ],
  [
    "an edit that spoils that column, on a night with new rows",
    both(goodOrder, edit("stg_orders", "  status", "  upper(status) as status")),
    "code-change",
    "model.shop.stg_orders",
  ],
  ["a null under another name", newOrder("null, 1, 5, '1', 'open'"), "source-data", ORDERS],
  [
    "a null from the joined table",
    sql("update raw.customers set name = null where id = 2"),
    "source-data",
    CUSTOMERS,
  ],
  ["a null that the join makes", newOrder("9, 77, 5, '1', 'open'"), "source-data", "model.shop.orders"],
  ["a value that isn't accepted", newOrder("9, 1, 5, '1', 'lost'"), "source-data", ORDERS],
  ["a row that a singular test rejects", newOrder("9, 1, -5, '1', 'open'"), "source-data", ORDERS],
  ["a value that can't be cast", newOrder("9, 1, 5, 'many', 'open'"), "source-data", ORDERS],
  [
    "a lost aggregation, on a night with new rows",
    both(
      sql("insert into raw.payments values (4)"),
      edit(
        "orders",
        "count(*) as payments from {{ source('raw', 'payments') }} group by 1",
        "1 as payments from {{ source('raw', 'payments') }}",
      ),
    ),
    "code-change",
    "model.shop.orders",
  ],
  [
    "a filter upstream that leaves nulls",
    edit("stg_customers", "'customers') }}", "'customers') }} where id > 1"),
    "code-change",
    "model.shop.stg_customers",
  ],
  [
    "a permission",
    (pipeline) => pipeline.fail("orders", { message: "Access Denied: Table x: no right" }),
    "environment",
    null,
  ],
  [
    "a full disk",
    (pipeline) => pipeline.fail("orders", { message: "IO Error: No space left on device" }),
    "environment",
    null,
  ],
  [
    "a syntax error in code that has not changed",
    (pipeline) => pipeline.fail("orders", { message: 'Parser Error: syntax error at or near "Brien"' }),
    "unknown",
    null,
  ],
  [
    "an error that nothing explains",
    (pipeline) => pipeline.fail("orders", { message: "Something odd" }),
    "unknown",
    null,
  ],
];

test.each(BREAKS)("%s", async (_, breakIt, cause, origin) => {
  const pipeline = await afterGoodNight();
  await breakIt(pipeline);
  const diagnoses = await diagnosedNight(pipeline);
  expect(diagnoses).toMatchObject([{ cause, origin, fix: null }]);
  const rows = diagnoses[0].evidence.find(({ kind, code }) => kind === "bad-rows" && !code?.includes("…"));
  if (rows) expect(await pipeline.sql(rows.code ?? "")).not.toEqual([]);
});

test("a broken relationship is traced to whichever side changed", async () => {
  const relationships = { arguments: { to: "ref('stg_customers')", field: "customer_id" } };
  const project = { ...SHOP, columnTests: { "orders.customer_id": [{ relationships }] } };
  const pipeline = await afterGoodNight({ project });
  await newOrder("9, 77, 5, '1', 'open'")(pipeline);
  expect(await diagnosedNight(pipeline)).toMatchObject([{ cause: "source-data", origin: ORDERS }]);
  await pipeline.sql("delete from raw.orders where id = 9; delete from raw.customers where id = 3");
  expect(await diagnosedNight(pipeline, "2026-02-02")).toMatchObject([
    { cause: "source-data", origin: CUSTOMERS },
  ]);
  await pipeline.sql("insert into raw.customers values (3, 'Back')");
  replaceIn(pipeline, "stg_customers", "'customers') }}", "'customers') }} where id > 1");
  expect(await diagnosedNight(pipeline, "2026-02-03")).toMatchObject([
    { cause: "code-change", origin: "model.shop.stg_customers" },
  ]);
});

test("forty failures with one cause are one diagnosis, another cause is another, and both keep their id", async () => {
  const readers = Array.from({ length: 40 }, (_, index) => [
    `reader_${index}`,
    "select amount from {{ source('raw', 'orders') }}",
  ]);
  const project = { ...SHOP, models: { ...MODELS, ...Object.fromEntries(readers) } };
  const pipeline = await afterGoodNight({ project, config: { on_failure: "build-unaffected" } });
  await pipeline.sql("alter table raw.orders rename amount to total");
  replaceIn(pipeline, "stg_customers", "name", "nmae");
  const first = await diagnosedNight(pipeline);
  expect(first.map(({ origin, failures }) => [origin, failures.length]).sort()).toEqual([
    ["model.shop.stg_customers", 1],
    [ORDERS, 41],
  ]);
  const again = await diagnosedNight(pipeline, "2026-02-02");
  expect(again.map(({ id }) => id)).toEqual(first.map(({ id }) => id));
  expect(again[0].evidence.find(({ kind }) => kind === "history")?.text).toBe(
    "It has failed in 2 runs in a row, since the run for 2026-02-01. It last succeeded in the run for 2026-01-31.",
  );
});

test("an edit stays the suspect on later nights, though its own view was built", async () => {
  const pipeline = await afterGoodNight();
  replaceIn(pipeline, "stg_customers", "  name", "  name as full_name");
  await diagnosedNight(pipeline);
  expect(await diagnosedNight(pipeline, "2026-02-02")).toMatchObject([
    { origin: "model.shop.stg_customers" },
  ]);
});

test("a changed var is a change to the code", async () => {
  const models = { ...MODELS, revenue: "select sum({{ var('measure') }}) as total from {{ ref('orders') }}" };
  const pipeline = await afterGoodNight({ project: { ...SHOP, models, vars: { measure: "cents" } } });
  pipeline.edit({ vars: { measure: "euros" } });
  const [diagnosis] = await diagnosedNight(pipeline);
  expect(diagnosis).toMatchObject({
    cause: "code-change",
    origin: "model.shop.revenue",
    summary: expect.stringMatching(/^A change of the var measure in revenue /),
    advice: expect.not.stringContaining("revenue.sql"),
  });
  expect(JSON.stringify(diagnosis.evidence)).toContain("in the var measure");
});

test("with no earlier good run, it says what is missing, and still follows bad rows", async () => {
  const pipeline = await modelPipeline({ project: SHOP });
  await pipeline.sql("alter table raw.customers rename name to title");
  const [unknown] = await diagnosedNight(pipeline, "2026-01-31");
  expect(unknown).toMatchObject({ cause: "unknown" });
  expect(unknown.evidence.filter(({ kind }) => kind === "missing").map(({ text }) => text)).toEqual([
    "No earlier run has built these nodes, so there is no code to compare with.",
    "No earlier good run has recorded the columns and row counts of raw.customers.",
  ]);
  await pipeline.sql(
    "alter table raw.customers rename title to name; insert into raw.customers values (2, 'Twice')",
  );
  expect(await diagnosedNight(pipeline)).toMatchObject([{ cause: "source-data", origin: CUSTOMERS }]);
});
