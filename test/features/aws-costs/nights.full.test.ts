// Whole nights on the model of dbt and a real DuckDB file.
import { expect, it } from "vitest";
import { modelPipeline } from "../../support/model-dbt/pipeline.ts";

const aws_costs = { table: "aws.cur", delivery_column: "batch" };
const COLUMNS = "bill_payer_account_id int, bill_billing_period_start_date date, batch int, cost int";
const TOTAL = "select sum(cost)::int as total from";

async function shopWith({ config = {}, models = {}, sources = {}, declared = true, vars = {} } = {}) {
  const shop = await modelPipeline({
    project: {
      vars,
      sources: { ...(declared && { "aws.cur": { columns: COLUMNS, rows: [] } }), ...sources },
      models: { costs: `${TOTAL} {{ source('aws', 'cur') }}`, other: "select 1 as id", ...models },
    },
    config: { aws_costs, ...config },
  });
  if (!declared) await shop.sql(`create schema aws; create table aws.cur (${COLUMNS})`);
  const deliver = (batch, rows) =>
    shop.sql(`insert into aws.cur select 1, date '2026-01-01', ${batch}, 1 from range(${rows})`);
  const totalOf = async (model = "costs") => (await shop.rows(model))[0].total;
  await deliver(1, 100);
  return { shop, deliver, totalOf };
}
const HELD = { status: "degraded", caveats: [{ kind: "possible-duplicates", holds: true }] };
const READY = { status: "succeeded", caveats: [] };

it("de-duplicates an ordinary night by itself", async () => {
  const { shop, deliver, totalOf } = await shopWith();
  await deliver(2, 104);
  expect(await shop.night("2026-01-31")).toMatchObject(READY);
  expect(await totalOf()).toBe(104);
});

it.each([90, 96])(
  "holds the models below a delivery of %i rows, and builds them once it is whole",
  async (rows) => {
    const { shop, deliver, totalOf } = await shopWith();
    await deliver(2, rows);
    expect(await shop.night("2026-01-31")).toMatchObject(HELD);
    expect(shop.built).toEqual(["other"]);
    await deliver(2, 105 - rows);
    expect(await shop.run({})).toMatchObject(READY);
    expect(await totalOf()).toBe(105);
  },
);

it("takes a person's word that a smaller delivery is whole", async () => {
  const { shop, deliver, totalOf } = await shopWith();
  await deliver(2, 90);
  await shop.night("2026-01-31");
  shop.configure({ aws_costs: { ...aws_costs, whole_deliveries: ["2"] } });
  expect(await shop.run({})).toMatchObject(READY);
  expect(await totalOf()).toBe(90);
});

it("removes nothing while a larger delivery is still growing", async () => {
  const { shop, deliver } = await shopWith({ config: { aws_costs: { ...aws_costs, settle_time: "4m" } } });
  await deliver(2, 101);
  const { clock } = shop.platform;
  const sleep = clock.sleep.bind(clock);
  clock.sleep = async (ms, ...rest) => {
    if (ms === 240_000) await deliver(2, 1);
    return sleep(ms, ...rest);
  };
  expect(await shop.night("2026-01-31")).toMatchObject(HELD);
  expect((await shop.rows("aws.cur")).filter(({ batch }) => batch === 1)).toHaveLength(100);
});

it("holds them when the step fails", async () => {
  const { shop } = await shopWith({ config: { aws_costs: { ...aws_costs, delivery_column: "gone" } } });
  expect(await shop.night("2026-01-31")).toMatchObject(HELD);
  expect(shop.built).toEqual(["other"]);
});

it.each(["aws.cur", "{{ var('s') }}.cur", "{{ var('t') }}"])(
  "holds a model that reads %s, with no source",
  async (name) => {
    const { shop, deliver, totalOf } = await shopWith({
      declared: false,
      vars: { s: "aws", t: "aws.cur" },
      models: { costs: `${TOTAL} ${name}` },
    });
    await deliver(2, 90);
    expect(await shop.night("2026-01-31")).toMatchObject(HELD);
    expect(shop.built).toEqual(["other"]);
    await deliver(2, 15);
    expect(await shop.run({})).toMatchObject(READY);
    expect(await totalOf()).toBe(105);
  },
);

it("holds a job that reads the report without running the step, and no other job", async () => {
  const job = (name, select) => ({ name, cron: "0 * * * *", select });
  const { shop, deliver, totalOf } = await shopWith({
    config: { jobs: [job("hourly", "costs"), job("apart", "other")] },
  });
  await shop.goTo("2026-01-31T08:00");
  await deliver(2, 104);
  expect(await shop.run({ job: "hourly" })).toMatchObject(HELD);
  expect(await shop.run({ job: "apart" })).toMatchObject(READY);
  expect(await shop.rows("aws.cur")).toHaveLength(204);
  await shop.sql("delete from aws.cur where batch = 1");
  expect(await shop.run({ job: "hourly" })).toMatchObject(READY);
  expect(await totalOf()).toBe(104);
});

it.each([
  [104, READY, 104],
  [90, HELD, 100],
])("doesn't count twice a delivery of %i rows that lands during a wait", async (rows, ending, total) => {
  const { shop, deliver, totalOf } = await shopWith({
    sources: { "raw.late": { columns: "id int", rows: [] } },
    models: { joined: `${TOTAL} {{ source('aws', 'cur') }}, {{ source('raw', 'late') }}` },
    config: {
      late_sources: [
        {
          name: "late",
          poll: { every: "30m" },
          holds: "source:raw.late",
          ready_when: "select count(*) > 0 from raw.late",
        },
      ],
    },
  });
  shop.at("10:00", () => deliver(2, rows));
  shop.at("11:00", () => shop.load("raw.late", [{ id: 1 }]));
  expect(await shop.night("2026-01-31")).toMatchObject(ending);
  expect(await totalOf()).toBe(total);
  if (ending === READY) expect(await totalOf("joined")).toBe(total);
  else expect(shop.built).not.toContain("joined");
});
