import { execSync } from "node:child_process";
import { rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { DBT, dbtProject, models, RUN_DATE } from "../support/dbt-project.ts";

const FILES = {
  ...models({ a: ["raw.early"], b: ["a"], held: ["raw.late", "a"] }),
  "models/sources.yml": {
    sources: [{ name: "raw", loaded_at_field: "loaded", tables: [{ name: "early" }, { name: "late" }] }],
  },
  "macros/note.sql": `{% macro note(word) %}{% do run_query("insert into probe.builds values ('" ~ word ~ " " ~ env_var("SUNUP_STATUS") ~ "')") %}{% endmacro %}`,
};
const SQL =
  "create schema raw; create table raw.early (loaded timestamp); create table raw.late (loaded timestamp)";

test("init lists the sources, its example works once uncommented, and plan's plain commands build the same split", async () => {
  const project = await dbtProject({ files: FILES, sql: SQL });
  rmSync(join(project.dir, "sunup.yml"));
  expect((await project.sunup("init")).json.sources).toMatchObject([
    { name: "raw.early", models: 3 },
    { name: "raw.late", models: 1 },
  ]);
  const written = project.read("sunup.yml");
  expect(await project.sunup("init")).toMatchObject({ code: 2 });
  expect(project.read("sunup.yml")).toBe(written);

  project.write({
    "sunup.yml": written.replace(/# late_sources:.*/s, (example) => example.replaceAll(/^# /gm, "")),
  });
  const plan = (await project.sunup("plan", "--mermaid")).json;
  expect(plan).toMatchObject({
    at_once: expect.arrayContaining(["model.shop.a", "model.shop.b"]),
    late_sources: [{ holds: ["model.shop.held"] }],
  });
  expect(plan.mermaid).toMatch(
    /subgraph g\d\["Waits for late"\]\n {4}n\d\["held"\]\n {4}n\d\[\("raw.late"\)\]/,
  );
  const byHand = (line) =>
    execSync(line, {
      cwd: project.dir,
      env: { ...project.env, PATH: `${dirname(DBT)}:${process.env.PATH}` },
    });
  byHand(plan.commands[0]);
  expect(await project.builds()).toEqual({ a: 1, b: 1 });
  byHand(plan.commands[1]);
  expect(await project.builds()).toEqual({ a: 1, b: 1, held: 1 });

  expect(await project.sunup("check", "late", "--date", RUN_DATE)).toMatchObject({
    code: 1,
    json: { ready: false, detail: "raw.late is empty" },
  });
});

test("a project with its own paths, DBT_ variables, default selector and env_var() just works, with loaded_at and a dbt step", async () => {
  const output = {
    type: "duckdb",
    path: "{{ env_var('FILE') }}",
    schema: "analytics",
    threads: "{{ env_var('THREADS', 1) | as_number }}",
  };
  const project = await dbtProject({
    files: {
      ...FILES,
      "profiles.yml": { shop: { target: "missing", outputs: { chosen: output } } },
      "selectors.yml": { selectors: [{ name: "usual", default: true, definition: "+held" }] },
    },
    dbtProject: { "target-path": "elsewhere" },
    config: {
      late_sources: [
        {
          name: "late",
          holds: "source:raw.late",
          loaded_at: true,
          poll: { every: "1s", give_up_after: "10m" },
        },
      ],
      steps: [{ name: "mark", when: "after-build", dbt: "note", args: { word: "{{ run_date }}" } }],
    },
    sql: `${SQL}; insert into raw.late values ('${RUN_DATE} 08:00')`,
  });
  const variables = {
    DBT_TARGET: "chosen",
    DBT_QUIET: "true",
    DBT_WRITE_JSON: "false",
    DBT_TARGET_PATH: "other",
    DBT_LOG_FORMAT: "text",
    DBT_DEFER: "true",
  };
  Object.assign(project.env, variables, { FILE: "warehouse.duckdb" });
  const before = project.paths();

  const night = project.startNight();
  await night.printed("Waiting for late");
  await project.query(`insert into raw.late values ('${RUN_DATE} 09:30')`);
  expect((await night.finished).json).toMatchObject({ status: "succeeded", path: "partial_plus_projection" });
  expect(await project.builds()).toEqual({ a: 1, held: 1, [`${RUN_DATE} succeeded`]: 1 });
  expect(project.paths().filter((path) => !path.startsWith(".sunup/"))).toEqual(before);
});
