// A project with a model of each kind, over orders that have a row for each of two customers on each day.

import { configOf } from "../../../functions/config/release.ts";
import { readJobDates, summarizeDates } from "../../../functions/runs/dates/missing.ts";
import { type ModelPipeline, modelPipeline } from "../../support/model-dbt/pipeline.ts";

export const DAY = `date '{{ var("day") }}'`;
export const incremental = (settings = "") =>
  `{{ config(materialized='incremental'${settings && `, ${settings}`}) }}`;
export const ORDERS = "{{ source('raw', 'orders') }}";

export const batched = (size = "day", lookback = 1, begin = "2026-01-25") =>
  `${incremental(`incremental_strategy='microbatch', event_time='placed_at', batch_size='${size}', lookback=${lookback}, begin='${begin}'`)}
  select placed_at, id from {{ ref('events') }}`;
export const events = `{{ config(materialized='view', event_time='placed_at') }} select * from ${ORDERS}`;

export const MODELS = {
  daily: `${incremental()} select day, id, value from ${ORDERS} where day = ${DAY}`,
  cur: `${incremental("unique_key='id'")} select id, value from {{ ref('daily') }} where day = ${DAY}`,
  today: `select id, value from {{ ref('daily') }} where day = ${DAY}`,
  total: "select count(distinct day)::int as days from {{ ref('daily') }}",
};

export async function shopWith(models: object, { project = {}, config = {}, ...rest } = {}) {
  const shop = await modelPipeline({
    project: {
      sources: { "raw.orders": { columns: "day date, placed_at timestamp, id int, value varchar" } },
      models,
      ...project,
    },
    config: { ...config, dbt: { vars: { day: "{{ run_date }}" }, ...config.dbt } },
    ...rest,
  });
  await shop.sql(`insert into raw.orders select d::date, d + interval 3 hour, id, strftime(d, '%m-%d')
    from range(timestamp '2026-01-01', timestamp '2026-04-01', interval 1 day) days(d), range(1, 3) ids(id)`);
  return shop;
}

/** As MM-DD, once for each time that the table holds the date. */
export async function daysIn(shop: ModelPipeline, table: string, column = "day") {
  const rows = await shop.sql(
    `select strftime(${column}, '%m-%d') as day from analytics.${table} where id = 1 order by 1`,
  );
  return rows.map(({ day }) => day);
}

export const valuesIn = async (shop: ModelPipeline, table: string) => [
  ...new Set((await shop.rows(table)).map(({ value }) => value)),
];

export const backfill = (shop: ModelPipeline, keys: object) => shop.run({ command: "backfill", ...keys });

export async function datesOf(shop: ModelPipeline, job = "nightly") {
  return summarizeDates(
    await readJobDates(shop.services, configOf(await shop.platform.currentRelease()), job),
  );
}

export const range = (from: string, to = from) => ({ from: `2026-${from}`, to: `2026-${to}` });
