import { expect, test } from "vitest";
import { expectRun } from "../../night/outcome.ts";
import { dbtProject, models } from "../../support/dbt-project.ts";
import { DATE, ONES, shopWith } from "./shop.ts";

const contractWith = (data_type) => ({
  "models/priced.yml": {
    models: [
      {
        name: "priced",
        config: { contract: { enforced: true } },
        columns: [{ name: "id", data_type }],
        versions: [{ v: 1 }],
      },
    ],
  },
});

test("a macro edited during the wait, then a corrected contract and a var, end in one version", async () => {
  const models = {
    priced_v1: "select id from {{ source('late', 'runs') }}",
    other: "select {{ run_query('select 1').columns[0][0] if execute else 0 }} as id",
  };
  const shop = await shopWith({ engine: "real", project: { models, files: contractWith("text") } });
  shop.at("09:30", async () => {
    shop.edit({ macros: { "rate()": "2" } });
    await shop.load("late.runs", [{ id: 1 }]);
  });
  expect(await shop.night(DATE)).toMatchObject({ status: "failed", failures: [{ name: "priced.v1" }] });
  expect(shop.built.toSorted()).toEqual(["early", "early", "factors", "late", "other"]);
  expect(await shop.rows("late")).toEqual([{ ...ONES, rate: 2, late_rate: 2 }]);

  shop.built.length = 0;
  shop.edit({ files: contractWith("int"), vars: { region: 2 } });
  expect(await shop.run()).toMatchObject({ status: "succeeded" });
  expect(shop.built.toSorted()).toEqual(["early", "late", "priced"]);
  expect(await shop.rows("late")).toEqual([{ ...ONES, rate: 2, late_rate: 2, region: 2, late_region: 2 }]);
}, 600_000);

test.each([
  [{ warn_error: true }, {}],
  [{ warn_error_options: { error: "all" }, fail_fast: true }, {}],
  [{}, { DBT_WARN_ERROR: "true" }],
])(
  "with the flags %j and the environment %j, a warning fails the build alone",
  async (flags, env) => {
    const files = {
      ...models({ a: [] }),
      "tests/warns.sql": "{{ config(severity='warn') }} select * from {{ ref('a') }}",
    };
    // Without a source, dbt warns that freshness has nothing to check.
    const project = await dbtProject({ files, dbtProject: { flags, seeds: {}, snapshots: {} } });
    Object.assign(project.env, env);
    const run = await project.night();
    expectRun(run, { status: "failed", failures: [{ name: "warns" }] });
    const log = project.paths().filter((path) => /source-freshness.*log/.test(path));
    expect(log).not.toEqual([]);
    expect(log.map((path) => project.read(path)).join()).not.toContain("Encountered an error");
  },
  600_000,
);
