import { modelPipeline } from "../../support/model-dbt/pipeline.ts";

const freshness = { warn_after: { count: 12, period: "hour" }, error_after: { count: 1, period: "day" } };

export const FRESH = "2026-01-31 08:00";
export const STALE = "2025-11-02 09:00";
export const ADS = {
  name: "ads",
  holds: "source:raw.ads",
  ready_when: "select count(*) > 0 from raw.ads",
  poll: { every: "1h", give_up_after: "4h" },
};
export const HOURLY = { name: "hourly", cron: "0 * * * *", select: "export", exclude: "ads" };

/** `export` is left to the hourly job. */
export function shopWith({ loaded = FRESH, config = {}, project = {}, models = {} } = {}) {
  return modelPipeline({
    config: { ...config, dbt: { exclude: "export" } },
    project: {
      sources: {
        "raw.orders": {
          columns: "id int, ts timestamp",
          rows: [{ id: 1, ts: loaded }],
          loaded_at_field: "ts",
          freshness,
        },
        "raw.ads": { columns: "spend int" },
      },
      models: {
        orders: "select id from {{ source('raw', 'orders') }}",
        revenue: "select count(*) as orders from {{ ref('orders') }}",
        ads: "select count(*) as ads from {{ source('raw', 'ads') }}",
        export: "select count(*) as n from {{ ref('orders') }}",
        ...models,
      },
      columnTests: { "orders.id": ["unique"] },
      exposures: { sales: ["revenue"], marketing: ["ads"] },
      ...project,
    },
  });
}

export const caveatsOf = ({ caveats }) => caveats.map(({ kind, name }) => `${kind} ${name}`);
