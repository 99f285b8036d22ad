import { chmodSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { dbtProject, model, models } from "../support/dbt-project.ts";
import {
  arrival,
  LATE_SOURCE_FILES,
  LATE_TABLE,
  lateSource,
  SENTINEL_TABLE,
  waiting,
} from "./late-source.ts";
import { expectRun, once, UNAVAILABLE } from "./outcome.ts";

test("select, exclude and vars hold through a retry and the late half", async () => {
  const project = await dbtProject({
    files: {
      ...LATE_SOURCE_FILES,
      ...models({
        base: [],
        unselected: [],
        excluded: ["flaky"],
        late: ["flaky", "late.projections"],
        late_excluded: ["late"],
      }),
      "models/flaky.sql": `select '{{ var("note") }}' as note from {{ ref('base') }} where {{ fault('flaky') }}`,
    },
    config: {
      dbt: { select: ["base+"], exclude: ["excluded", "late_excluded"], vars: { note: 'a: "b" $HOME' } },
      late_sources: [lateSource()],
    },
    sql: LATE_TABLE + SENTINEL_TABLE,
  });
  await project.fail("flaky", UNAVAILABLE, 1);

  const night = project.startNight();
  await waiting(project, night);
  await project.query(arrival());

  expectRun(await night.finished, { status: "succeeded", nodes: { planned: 3, succeeded: 3 } });
  expect(await project.builds()).toEqual(once("base", "flaky", "late"));
  expect(await project.query("from analytics.flaky")).toEqual([{ note: 'a: "b" $HOME' }]);
});

test("a selector is followed, packages are installed only when missing, and stray output breaks nothing", async () => {
  const project = await dbtProject({
    files: {
      ...model("other"),
      "models/chosen.sql": "{{ config(tags=['nightly']) }} select {{ helpers.answer() }} as id",
      "selectors.yml": {
        selectors: [
          { name: "nightly", definition: "tag:nightly" },
          { name: "usual", default: true, definition: "fqn:other" },
        ],
      },
      "packages.yml": { packages: [{ local: "../helpers" }] },
      "../helpers/dbt_project.yml": { name: "helpers" },
      "../helpers/macros/answer.sql": "{% macro answer() %}42{% endmacro %}",
      "../noisy-dbt": `#!/bin/sh
        printf '\\n\\nnot json\\n{"info": {"name": "NodeFin\\nnull\\n[1]\\n{"info": 7}\\n{"info": {"name": "NodeFinished"}}\\n\\377\\n'
        exec "$(dirname "$0")/dbt" "$@"`,
    },
    config: { dbt: { selector: "nightly", executable: "../noisy-dbt" } },
  });
  chmodSync(join(project.outside, "noisy-dbt"), 0o755);

  const night = await project.night();
  expectRun(night, { status: "succeeded", nodes: { planned: 1 } });
  expect(night.output).not.toContain("was edited");
  expect(await project.builds()).toEqual(once("chosen"));
  expect((await project.sunup("plan")).stdout).toContain("chosen");
  expect(project.dbtCalls().filter(({ args }) => args.includes("deps"))).toHaveLength(1);
});

test("a dry run waits for nothing, writes nothing, and does not count as the night", async () => {
  const project = await dbtProject({
    files: { ...LATE_SOURCE_FILES, ...models({ early: [], late: ["late.projections"] }) },
    dbtProject: { "on-run-start": "create table if not exists probe.hook_ran as select 1" },
    config: { late_sources: [lateSource()] },
    sql: LATE_TABLE + SENTINEL_TABLE,
  });
  project.write({
    "models/late.yml": {
      sources: [
        {
          name: "late",
          config: { loaded_at_field: "loaded_at", freshness: { warn_after: { count: 1, period: "day" } } },
          tables: [{ name: "projections" }, { name: "also_checked", identifier: "projections" }],
        },
      ],
    },
  });
  const objects = () =>
    project.query(
      "select schema_name, table_name from duckdb_schemas() left join duckdb_tables() using (database_name, schema_name) order by all",
    );
  const before = await objects();

  project.env.WORKFLOW_DRY_RUN = "Yes";
  const dry = await project.night();

  expect(dry.code, dry.output).toBe(0);
  expect(dry.output).toMatch(/would/i);
  expect(await objects()).toEqual(before);
  expect(await project.builds()).toEqual({});

  project.env.WORKFLOW_DRY_RUN = undefined;
  await project.query(arrival());
  expectRun(await project.night(), { status: "succeeded", path: "full_build" });
  expect(await project.builds()).toEqual(once("early", "late"));
});
