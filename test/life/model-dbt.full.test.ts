// The model of dbt is only worth what it shares with real dbt, so one project goes through both.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { type Engine, modelPipeline } from "../support/model-dbt/pipeline.ts";

const day = (count: number) => ({ count, period: "day" });
const order = (id: number, amount: number, date: string) => ({ id, amount, placed_at: `${date} 03:00:00` });

const project = {
  sources: {
    "raw.orders": {
      columns: "id int, amount int, placed_at timestamp",
      rows: [order(1, 10, "2026-01-30"), order(2, 20, "2026-01-31")],
      ...{ event_time: "placed_at", loaded_at_field: "placed_at", freshness: { error_after: day(1) } },
    },
    "raw.old": {
      ...{ columns: "loaded timestamp", rows: [{ loaded: "2026-01-29 00:00:00" }] },
      ...{ loaded_at_field: "loaded", freshness: { warn_after: day(1), error_after: day(9) } },
    },
    "raw.absent": { loaded_at_field: "loaded", freshness: { error_after: day(1) } },
  },
  vars: { rate: 3 },
  macros: { "cents(x)": "{{ x }} * {{ factor() }}", "factor()": "{{ var('rate') }}" },
  seeds: { names: "id,name\n1,one\n2,two\n" },
  models: {
    base: "{{ config(materialized='ephemeral') }} select * from {{ source('raw', 'orders') }}",
    latest: `{{ config(materialized='view', tags=['hourly']) }}
      select id, arg_max({{ cents('amount') }}, placed_at) as cents from {{ ref('base') }} group by id`,
    merged: "{{ config(materialized='incremental', unique_key='id') }} select * from {{ ref('latest') }}",
    appended: "{{ config(materialized='incremental') }} select count(*) as orders from {{ ref('base') }}",
    caught_up: `{{ config(materialized='incremental') }} select * from {{ ref('base') }}
      {% if is_incremental() %} where placed_at > (select max(placed_at) from {{ this }}) {% endif %}`,
    batched: `{{ config(materialized='incremental', incremental_strategy='microbatch', event_time='placed_at',
      begin='2026-01-30', batch_size='day', lookback=1) }} select * from {{ source('raw', 'orders') }}`,
    total: "select sum(amount) as amount from {{ ref('batched') }}",
    named: "select * from {{ ref('merged') }} left join {{ ref('names') }} using (id)",
    rolled_back: "{{ config(materialized='incremental', post_hook='select 1') }} select 1 as id",
    kept: "{{ config(materialized='incremental', post_hook={'sql': 'select 1', 'transaction': false}) }} select 1 as id",
    timed_out: "{{ config(materialized='incremental', schema='extra') }} select 1 as id",
  },
  snapshots: {
    history:
      "{{ config(unique_key='id', strategy='check', check_cols='all') }} select * from {{ ref('latest') }}",
  },
  tests: { small: "select * from {{ ref('merged') }} where cents > 100" },
  columnTests: {
    "merged.id": [
      ...["unique", "not_null", { accepted_values: { arguments: { values: [1, 2, 3] } } }],
      { relationships: { arguments: { to: "ref('names')", field: "id" }, config: { severity: "warn" } } },
    ],
  },
  exposures: { sales: ["named"] },
  dbtProject: { "on-run-end": ["select 1"] },
};

const TABLES =
  "latest merged appended caught_up batched total named rolled_back kept analytics_extra.timed_out";
/** The hash that ends a generic test's id is the model's own. */
const withoutHashes = (value: unknown) => JSON.parse(JSON.stringify(value).replace(/\.[0-9a-f]{10}"/g, '"'));
const pick = (from: object, keys: string) =>
  Object.fromEntries(keys.split(" ").map((key) => [key, from[key]]));

async function observe(engine: Engine) {
  const shop = await modelPipeline({ project, engine });
  const artifact = (name: string) => JSON.parse(readFileSync(join(shop.configDir, "target", name), "utf8"));
  const byId = (rows: { unique_id: string }[], view: (row) => unknown) =>
    withoutHashes(Object.fromEntries(rows.map((row) => [row.unique_id, view(row)])));
  async function build(...args: string[]) {
    const exit = await shop.dbt(...args);
    const tables = {};
    for (const name of TABLES.split(" ")) tables[name] = await shop.rows(name);
    const history = await shop.sql(
      "select id, cents, dbt_valid_to is null as open from analytics.history order by all",
    );
    const statuses = byId(artifact("run_results.json").results, (row) => pick(row, "status batch_results"));
    return { exit, tables, history, statuses };
  }

  const first = await build("build");
  const { nodes, sources, parent_map } = artifact("manifest.json");
  const manifest = {
    nodes: byId(Object.values(nodes), (node) => ({
      ...pick(
        node,
        "name fqn database schema alias relation_name config unrendered_config raw_code tags columns",
      ),
      ...pick(node, "original_file_path checksum test_metadata attached_node compiled"),
      compiled_code: node.test_metadata ? undefined : node.compiled_code,
      macros: node.depends_on.macros.filter((id) => id.startsWith("macro.shop.")),
      keys: Object.keys(node).sort(),
    })),
    sources: byId(Object.values(sources), (source) =>
      pick(source, "relation_name freshness loaded_at_field config"),
    ),
    parents: withoutHashes(
      Object.fromEntries(Object.entries<string[]>(parent_map).map(([id, all]) => [id, all.sort()])),
    ),
  };

  await shop.goTo("2026-02-02T09:00");
  await shop.load("raw.orders", [order(2, 50, "2026-02-01"), order(3, 5, "2026-02-02")]);
  shop.fail("batched", { batch: "2026-02-02", times: 1 });
  shop.fail("rolled_back", { at: "post-hook", times: 1 });
  shop.fail("kept", { at: "post-hook", times: 1 });
  shop.fail("timed_out", { at: "after-commit", times: 1 });
  const faulty = await build("build");
  const retried = await build("retry", "--state", join(shop.configDir, "target"));
  const selected = await build(
    "build",
    "--select",
    "tag:hourly+1",
    "batched",
    "--exclude",
    "history",
    "--full-refresh",
  );
  shop.kill("appended");
  const killed = { exit: await shop.dbt("build", "--select", "appended"), rows: await shop.rows("appended") };
  const freshness = {
    exit: await shop.dbt("source", "freshness"),
    sources: byId(artifact("sources.json").results, (row) => pick(row, "status max_loaded_at")),
  };
  return { first, manifest, faulty, retried, selected, killed, freshness };
}

test("the model and real dbt give the same manifest, statuses and tables", async () => {
  const model = await observe("model");
  const real = await observe("real");

  expect(real.faulty.statuses).toMatchObject({
    "model.shop.batched": { status: "partial success" },
    "test.shop.small": { status: "fail" },
    "model.shop.named": { status: "skipped" },
  });
  expect(model).toEqual(real);
});
