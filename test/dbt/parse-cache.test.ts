import { mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventLine } from "../../functions/dbt/event-line.ts";
import { mayReadClock } from "../../functions/dbt/manifest.ts";
import { modelPipeline, writeFiles } from "../support/model-dbt/pipeline.ts";

/** `cached` says of each dbt process whether it was given a cache. */
async function watched(project = {}, config = {}) {
  const shop = await modelPipeline({ project: { models: { a: "select 1 as id" }, ...project }, config });
  const cached: boolean[] = [];
  const findsChanges = { now: false };
  const dbtIn = shop.platform.dbt;
  shop.platform.dbt = (workspace) => ({
    ...dbtIn(workspace),
    async run(command, io) {
      cached.push(readdirSync(io.targetPath).includes("partial_parse.msgpack"));
      const message = "Partial parsing enabled: 0 files deleted, 0 files added, 1 files changed.";
      if (findsChanges.now && cached.at(-1)) await io.onLine(eventLine("PartialParsingEnabled", {}, message));
      findsChanges.now = false;
      return dbtIn(workspace).run(command, io);
    },
  });
  const night = async (date) => {
    cached.length = 0;
    expect((await shop.night(date)).status).toBe("succeeded");
    return cached;
  };
  return { shop, night, findsChanges };
}

test("a test whose YAML came a night before its model is run", async () => {
  const shop = await modelPipeline({
    project: { models: { a: "select 1 as id" }, columnTests: { "b.id": ["not_null"] } },
  });
  await shop.night("2026-01-31");
  shop.edit({ models: { b: "select null::int as id" } });
  expect(await shop.night("2026-02-01")).toMatchObject({
    status: "failed",
    failures: [{ name: "not_null_b_id" }],
  });
});

test("an unchanged project gets its cache, whatever else is in its folder and environment", async () => {
  const { shop, night } = await watched();
  expect(await night("2026-01-31")).toEqual([false, true]);
  writeFiles(shop.configDir, { "target/compiled/a.sql": "x", "README.md": "x" });
  shop.env.CLOUD_RUN_EXECUTION = "another";
  expect(await night("2026-02-01")).toEqual([true, true]);
});

test("any change of an input costs one full parse", async () => {
  const { shop, night } = await watched({ models: { a: "select '{{ env_var('REGION', 'eu') }}' as id" } });
  const write = (files) => () => writeFiles(shop.configDir, files);
  writeFiles(shop.configDir, { "local/dbt_project.yml": "macro-paths: [code]", "local/code/m.sql": "1" });
  mkdirSync(join(shop.configDir, "dbt_packages"));
  symlinkSync("../local", join(shop.configDir, "dbt_packages/local"));
  await night("2026-01-31");
  const changes = [
    write({ "models/docs.md": "text" }),
    write({ "local/code/m.sql": "2" }),
    write({ "seeds/s.csv": "id\n1\n" }),
    () => shop.configure({ dbt: { vars: { x: 1 } } }),
    () => shop.configure({ dbt: { target: "dev" } }),
    () => Object.assign(shop.env, { REGION: "us" }),
  ];
  for (const [index, change] of changes.entries()) {
    change();
    expect([index, await night(`2026-02-0${index + 1}`)]).toEqual([index, [false, true]]);
  }
});

test("Jinja that reads the clock, in YAML too, gets a cache only within its run", async () => {
  const { night } = await watched({ dbtProject: { "query-comment": "{{ run_started_at }}" } });
  await night("2026-01-31");
  expect(await night("2026-02-01")).toEqual([false, true]);
});

test("a package's macro that reads the clock counts only when it is called", () => {
  const macros = { "macro.p.today": { package_name: "p", macro_sql: "{{ modules.datetime.date.today() }}" } };
  const calling = (ids) => ({
    metadata: { project_name: "shop" },
    macros,
    nodes: { a: { depends_on: { macros: ids } } },
  });
  expect([[], ["macro.p.today"]].map((ids) => mayReadClock(calling(ids)))).toEqual([false, true]);
});

test("when dbt updates a cache all the same, the project is parsed again without it", async () => {
  const { night, findsChanges } = await watched();
  await night("2026-01-31");
  findsChanges.now = true;
  expect(await night("2026-02-01")).toEqual([true, false, true]);
});
