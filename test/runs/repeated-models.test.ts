import { expect, test } from "vitest";
import { appendsEveryTime } from "../../functions/dbt/appends/traits.ts";
import { graphOf } from "../../functions/dbt/manifest.ts";
import { modelPipeline } from "../support/model-dbt/pipeline.ts";
import { APPEND } from "./appending-shop.ts";

const LATEST = "(select max(id) from {{ this }})";
const preHook = (where) => ({ "pre-hook": [{ sql: `delete from {{ this }} where ${where}` }] });

test.each([
  [`select id from t {% if is_incremental() %} where id > ${LATEST} {% endif %}`, {}, false],
  [`select id from t where id >= ${LATEST}`, {}, true],
  [`select id from t where id >= ${LATEST}`, { unique_key: "id" }, false],
  [`select id from t where id >= ${LATEST} and id not in (select id from {{ this }})`, {}, false],
  [`select row_number() over () {% if is_incremental() %} + ${LATEST} {% endif %} from t`, {}, true],
  [`select coalesce(${LATEST}, 0) + row_number() over (order by id) from t`, {}, true],
  [`select row_number() over () + ${LATEST} from t where id > ${LATEST}`, {}, false],
  [
    `select id from t {% if is_incremental() and var('d', false) %} where id > ${LATEST} {% endif %}`,
    {},
    true,
  ],
  ["select id from t", preHook("day < current_date - 90"), true],
  ["select id from t", preHook("day = current_date"), false],
  ["select id from t", { unique_key: "id", meta: { sunup: { appends: true } } }, true],
  ["select id from t", { meta: { sunup: { appends: false } } }, false],
])("%s with %j appends: %s", (raw_code, more, appends) => {
  const config = { materialized: "incremental", ...more };
  const m = { unique_id: "m", resource_type: "model", name: "m", raw_code, config };
  expect(appendsEveryTime(graphOf({ metadata: {}, nodes: { m } }).m)).toBe(appends);
});

const EVENTS = "from {{ source('raw', 'events') }}";

async function failedShop(models, tested) {
  const shop = await modelPipeline({
    project: {
      sources: { "raw.events": { columns: "id int", rows: [{ id: 1 }] } },
      models,
      tests: Object.fromEntries(
        tested.map((name) => [
          `ban_${name}`,
          `select * from {{ ref('${name}') }} join raw.banned using (id)`,
        ]),
      ),
    },
  });
  await shop.sql("create table raw.banned (id int); create table raw.history (id int)");
  await shop.dbt("build");
  await shop.sql("update raw.events set id = 2; insert into raw.banned values (2)");
  expect((await shop.run()).status).toBe("failed");
  return shop;
}

test("a failed test doesn't repeat a model that may add rows, while its sources are unchanged", async () => {
  const models = {
    keyed: `${APPEND(", unique_key='k'")} select id, uuid()::text as k ${EVENTS}`,
    logged: `{{ config(post_hook='insert into raw.history select id from {{ this }}') }} select id ${EVENTS}`,
  };
  const shop = await failedShop(models, ["keyed", "logged"]);
  await shop.sql("delete from raw.banned");

  expect(await shop.run()).toMatchObject({ status: "succeeded", caveats: [] });
  expect(await shop.rows("keyed")).toHaveLength(2);
  expect(await shop.rows("raw.history")).toHaveLength(2);
});

test.each(["amounts", "staged"])(
  "rows from before an edit of %s are a caveat until a full refresh",
  async (edited) => {
    const models = {
      other: `select id ${EVENTS}`,
      staged: `select id, id * 100 as cents ${EVENTS}`,
      amounts: `${APPEND(", unique_key='id'")} select id, cents * 100 as amount from {{ ref('staged') }}
      {% if is_incremental() %} where id > ${LATEST} {% endif %}`,
    };
    const shop = await failedShop(models, ["other"]);
    await shop.sql("delete from raw.banned");
    shop.edit({ models: { [edited]: models[edited].replace("* 100", "* 1") } });
    const degraded = { status: "degraded", caveats: [{ kind: "outdated-rows", name: "amounts" }] };
    expect(await shop.run()).toMatchObject(degraded);
    expect(await shop.run()).toMatchObject(degraded);

    await shop.send({ command: "dbt", args: ["build", "--full-refresh", "--select", "amounts"] });
    for (const handle of await shop.platform.jobs.running()) await shop.platform.jobs.finished(handle);
    await shop.platform.bus.drained();
    expect(await shop.run()).toMatchObject({ status: "succeeded", caveats: [] });
    expect(await shop.rows("amounts")).toContainEqual({ id: 2, amount: 200 });
  },
);

test.each([
  ["took rows", [{ id: 2 }], { status: "degraded", caveats: [{ kind: "outdated-rows", name: "named" }] }],
  ["took no rows", [], { status: "succeeded", caveats: [] }],
])("a stale source arrives above a model that %s from it", async (_, rows, ending) => {
  const rule = { loaded_at_field: "ts", freshness: { error_after: { count: 1, period: "day" } } };
  const shop = await modelPipeline({
    project: {
      sources: {
        "raw.events": { columns: "id int", rows: [{ id: 1 }] },
        "raw.names": { columns: "id int, ts timestamp", rows: [{ id: 1, ts: "2025-01-01" }], ...rule },
      },
      models: {
        named: `${APPEND(", unique_key='id'")} select id, ts ${EVENTS} left join {{ source('raw', 'names') }} using (id)
          {% if is_incremental() %} where id > ${LATEST} {% endif %}`,
      },
    },
  });
  await shop.dbt("build");
  if (rows.length > 0) await shop.load("raw.events", rows);
  expect((await shop.run()).caveats).toMatchObject([{ kind: "stale-source" }]);
  await shop.load("raw.names", [{ id: 2, ts: "2026-01-31" }]);
  expect(await shop.run()).toMatchObject(ending);
});
