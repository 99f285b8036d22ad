import { expect, test } from "vitest";
import { dbtProject } from "../support/dbt-project.ts";

test("a backfill of seven dates, killed on the fourth, ends with all seven and the first three built once", async () => {
  const project = await dbtProject({
    files: {
      "models/daily.sql": `{{ config(materialized='incremental', incremental_strategy='append') }}
        select date '{{ var("day") }}' as day where {{ fault('daily_' ~ var("day")) }}`,
      "models/events.sql": `{{ config(event_time='at_time') }} select timestamp '2025-05-25 12:00' + to_days(i::int) as at_time from range(20) t(i)`,
      "models/batched.sql": `{{ config(materialized='incremental', incremental_strategy='microbatch', event_time='at_time', batch_size='day', begin='2025-01-01') }}
        select * from {{ ref('events') }}`,
      "snapshots/history.sql": `{% snapshot history %}{{ config(unique_key='day', strategy='check', check_cols='all') }}
        select * from {{ ref('daily') }}{% endsnapshot %}`,
    },
    config: { dbt: { vars: { day: "{{ run_date }}" } } },
  });
  await project.hang("daily_2025-06-04");
  const range = ["--from", "2025-06-01", "--to", "2025-06-07", "--select", "daily+", "+batched"];
  const killed = project.start("backfill", ...range);
  await killed.printed("Fault injected in daily_2025-06-04");
  await project.killEverything();

  const plan = (await project.sunup("backfill", ...range, "--plan")).json;
  expect(plan.nodes.toSorted()).toEqual(["batched", "daily", "events"]);
  expect(plan.dates.map(({ status }) => status === "succeeded")).toEqual([
    true,
    true,
    true,
    false,
    false,
    false,
    false,
  ]);

  expect(await project.sunup("backfill", ...range)).toMatchObject({ code: 0, json: { status: "succeeded" } });
  const days = Array.from({ length: 7 }, (_, index) => ({ day: `2025-06-0${index + 1}` }));
  expect(await project.query("select day::text as day from analytics.daily order by 1")).toEqual(days);
  expect(await project.query("select at_time::date::text as day from analytics.batched order by 1")).toEqual(
    days,
  );
  expect(await project.builds()).not.toHaveProperty("history");
  expect((await project.sunup("status")).json.status).toBeNull();
});
