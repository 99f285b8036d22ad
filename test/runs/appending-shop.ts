// A project whose model `log` appends one row a night.
import { type Engine, modelPipeline } from "../support/model-dbt/pipeline.ts";

export const APPEND = (config = "") => `{{ config(materialized='incremental'${config}) }}`;
/** Outside the transaction, as every hook is on BigQuery. */
export const HOOK = ", post_hook={'sql': 'select 1', 'transaction': false}";
/** After two nights. */
export const ONCE = { log: 2, total: 2 };

export async function appendingShop({ config = "", source = {}, firstNight = true, engine = "model" } = {}) {
  const shop = await modelPipeline({
    engine: engine as Engine,
    project: {
      sources: {
        "raw.orders": { columns: "id int, ts timestamp", rows: [{ id: 1, ts: "2026-01-31" }], ...source },
      },
      models: {
        staged: "select id from {{ source('raw', 'orders') }}",
        log: `${APPEND(config)} select id from {{ ref('staged') }}`,
        total: "select count(*)::int as n from {{ ref('log') }}",
      },
      tests: { not_banned: "select * from {{ ref('log') }} join raw.banned using (id)" },
    },
  });
  await shop.sql("create table raw.banned (id int)");
  if (firstNight) await shop.dbt("build");
  return {
    ...shop,
    counts: async () => ({ log: (await shop.rows("log")).length, total: (await shop.rows("total"))[0].n }),
    changeWarehouse(parts: object) {
      const open = shop.platform.warehouse;
      shop.platform.warehouse = async (...args) => Object.assign(await open(...args), parts);
    },
    async fullRefresh() {
      await shop.send({ command: "dbt", args: ["build", "--full-refresh", "--select", "log"] });
      for (const handle of await shop.platform.jobs.running()) await shop.platform.jobs.finished(handle);
      await shop.platform.bus.drained();
    },
  };
}
