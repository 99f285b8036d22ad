// The four branches after the docs, on a real DuckDB file and the Metabase stand-in.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import { expect, test, vi } from "vitest";
import { profileOf, timeAt } from "../../cli/local/project.ts";
import { openWarehouse } from "../../cli/local/warehouse.ts";
import { connectedNight } from "./connected-night.ts";

/** What each branch's detail shows when it has done its work. */
const DONE = {
  "orphaned-tables": "analytics.left_behind",
  "stale-schemas": "dbt_pr_1",
  "metabase-docs": "Copied the docs of 1 of 1 table",
  "warm-caches": "Warmed 2 of 2 cards",
};

async function fourBranches() {
  const night = await connectedNight({
    scenario: { models: { orders: [] } },
    config: {
      cleanup: { orphans: { schemas: ["analytics"] }, stale_schemas: { match: ["dbt_pr_*"] } },
      metabase: { database: "Analytics", warm: { dashboards: [7] }, send: { dashboard: 2 } },
    },
  });
  const { configDir, platform } = night;
  const output = { type: "duckdb", path: "warehouse.duckdb", schema: "analytics" };
  writeFileSync(
    join(configDir, "profiles.yml"),
    JSON.stringify({ shop: { target: "a", outputs: { a: output } } }),
  );
  writeFileSync(join(configDir, "dbt_project.yml"), "name: shop\nprofile: shop\n");
  const database = await DuckDBInstance.create(join(configDir, output.path));
  const connection = await database.connect();
  await connection.run(`create schema analytics; create table analytics.orders (id int);
    create table analytics.left_behind (id int); create schema dbt_pr_1; create table dbt_pr_1.orders (id int)`);
  connection.closeSync();
  database.closeSync();

  const unlistable = new Set();
  platform.warehouse = async ({ dbt }) => {
    const profile = await profileOf({ ...dbt, profiles_dir: "." }, configDir, {}, timeAt(Date.now()));
    const warehouse = await openWarehouse(profile, {
      workspace: { projectDir: configDir },
      maxBytesPerPoll: 2 ** 30,
    });
    const list = warehouse.catalog.listContents.bind(warehouse);
    warehouse.catalog.listContents = (ref) =>
      unlistable.has(ref.schema) ? Promise.reject(new Error("Broken on purpose")) : list(ref);
    return warehouse;
  };
  return { ...night, unlistable };
}

const REFUSAL = { status: 403, body: "Broken on purpose" };

test.each([
  ["orphaned-tables", ({ unlistable }) => unlistable.add("analytics")],
  ["stale-schemas", ({ unlistable }) => unlistable.add("dbt_pr_1")],
  ["metabase-docs", ({ metabase }) => metabase.fail(REFUSAL, { on: "/api/database" })],
  ["warm-caches", ({ metabase }) => metabase.fail(REFUSAL, { on: "/query" })],
])(
  "when %s fails the other three are done, the summary says so, and a rerun mends it",
  async (broken, breakIt) => {
    const night = await fourBranches();
    breakIt(night);
    const view = await night.run();
    const summary = night.slack.messages.at(-1);
    expect(view.status).toBe("degraded");
    expect(summary.text).toBe(`Data is ready, but ${broken} failed (2025-06-10).`);
    expect(summary.shown).toMatch(new RegExp(`\\*${broken}\\* failed[^*]*Broken on purpose`));
    expect(summary.shown).toContain(`sunup rerun ${broken} --date 2025-06-10`);
    for (const [name, done] of Object.entries(DONE).filter(([name]) => name !== broken)) {
      expect(view.step[name]).toMatchObject({ status: "succeeded", detail: expect.stringContaining(done) });
      expect(summary.shown).toContain(`*${name}* succeeded`);
    }

    night.unlistable.clear();
    night.metabase.heal();
    const mended = await night.rerun(broken);
    expect([mended.status, mended.step[broken].detail]).toEqual([
      "succeeded",
      expect.stringContaining(DONE[broken]),
    ]);
    expect(night.metabase.mails).toHaveLength(1);
  },
);

test("a branch that hangs holds up none of the others", async () => {
  const night = await fourBranches();
  night.metabase.fail("hang", { on: "/query" });
  const ended = night.run();
  await night.metabase.reached("/query");
  const statuses = async () => {
    const { step } = await night.status();
    return Object.keys(DONE).map((name) => step[name]?.status);
  };
  await vi.waitFor(
    async () => expect(await statuses()).toEqual(["succeeded", "succeeded", "succeeded", "running"]),
    60_000,
  );
  await night.metabase.stop();
  expect((await ended).status).toBe("degraded");
});
