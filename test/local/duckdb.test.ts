import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { withDuckDb } from "../../cli/local/duckdb/file.ts";
import { DuckDbWarehouse } from "../../cli/local/duckdb/warehouse.ts";
import { openWarehouse } from "../../cli/local/warehouse.ts";
import { warehouseContract } from "../ports/warehouse-contract.ts";
import { runOnDuckDb, startDuckDbWarehouse } from "../support/warehouses.ts";

let duckdb: Awaited<ReturnType<typeof startDuckDbWarehouse>>;
beforeAll(async () => {
  duckdb = await startDuckDbWarehouse();
});
afterAll(() => duckdb.stop());

const ask = (warehouse, sql) => warehouse.query({ sql, purpose: "poll" });

function open(connection, type = "duckdb") {
  const profile = { name: "shop", target: "dev", type, profilesDir: "/profiles", connection, unrendered: {} };
  return openWarehouse(profile, {
    workspace: { projectDir: duckdb.projectDir, env: {} },
    maxBytesPerPoll: 1,
  });
}

/** Another process opens the file for writing, as dbt does, until its input ends. */
async function holdOpen(path) {
  const program = `require("@duckdb/node-api").DuckDBInstance.create(process.argv[1]).then((held) => {
    console.log("held");
    process.stdin.resume().on("end", () => held.closeSync());
  })`;
  const child = spawn(process.execPath, ["-e", program, path], { stdio: ["pipe", "pipe", "inherit"] });
  const ended = once(child, "close");
  const release = async () => {
    child.stdin.end();
    await ended;
  };
  onTestFinished(release);
  await once(child.stdout, "data");
  return { pid: child.pid, release };
}

warehouseContract(() => duckdb);

describe("DuckDB", () => {
  it("never creates the file, yet reads a CSV file in the project before there is one", async () => {
    const warehouse = await open({ path: "new.duckdb" });
    writeFileSync(join(duckdb.projectDir, "ready.csv"), "n\n7\n");
    await expect(ask(warehouse, "FROM raw.orders")).rejects.toMatchObject({
      fault: "missing",
      message: `DuckDB: ${join(duckdb.projectDir, "new.duckdb")} does not exist yet.`,
    });
    await expect(warehouse.catalog.listSchemas("new")).rejects.toMatchObject({ fault: "missing" });
    await expect(warehouse.catalog.change({ sql: "DELETE FROM a.b", purpose: "test" })).rejects.toThrow(
      "not exist",
    );
    expect(await ask(warehouse, "FROM 'ready.csv'")).toEqual([{ n: 7 }]);
    expect(existsSync(join(duckdb.projectDir, "new.duckdb"))).toBe(false);
  });

  it("attaches local files, and says why it leaves the others", async () => {
    await runOnDuckDb(join(duckdb.projectDir, "it's.duckdb"), "CREATE TABLE loads AS SELECT 1 AS n");
    const attach = [
      { path: "it's.duckdb", alias: "lake", read_only: "yes" },
      { path: "later.duckdb" },
      { path: "password=hunter2", type: "postgres", alias: "app" },
    ];
    const warehouse = await open({ path: "shop.duckdb", attach });
    expect(await ask(warehouse, "FROM lake.main.loads")).toEqual([{ n: 1 }]);
    await expect(
      warehouse.catalog.change({ sql: "DELETE FROM lake.main.loads", purpose: "test" }),
    ).rejects.toThrow("read-only");
    await expect(ask(warehouse, "FROM later.main.loads")).rejects.toMatchObject({ fault: "missing" });
    await expect(ask(warehouse, "FROM app.public.users")).rejects.toMatchObject({
      fault: "other",
      message: "DuckDB: sunup attaches only local DuckDB files, not app.",
    });
    expect(await ask(await open({ attach, database: "lake" }), "FROM main.loads")).toEqual([{ n: 1 }]);
  });

  it("reads dates in UTC, or in the profile's time zone", async () => {
    const sql = "SELECT CAST(TIMESTAMPTZ '2026-01-31 23:30:00+00' AS DATE) AS day";
    expect(await ask(await open({}), sql)).toEqual([{ day: "2026-01-31" }]);
    expect(await ask(await open({ settings: { TimeZone: "Asia/Tokyo" } }), sql)).toEqual([
      { day: "2026-02-01" },
    ]);
  });

  it("may neither install nor load an extension by itself", async () => {
    const sql = "SELECT value FROM duckdb_settings() WHERE name LIKE 'auto%_known_extensions'";
    expect(await ask(duckdb.warehouse, sql)).toEqual([{ value: "false" }, { value: "false" }]);
  });

  it("is busy while another process writes, names it, and gets in when it ends", async () => {
    const holder = await holdOpen(duckdb.path);
    const impatient = new DuckDbWarehouse({ ...duckdb, lockWaitMs: 100 });
    await expect(ask(impatient, "SELECT 1")).rejects.toMatchObject({ fault: "busy" });
    const attaching = new DuckDbWarehouse({
      projectDir: duckdb.projectDir,
      attach: [{ name: "shop", path: duckdb.path }],
      lockWaitMs: 0,
    });
    await expect(ask(attaching, "FROM shop.raw.orders")).rejects.toMatchObject({ fault: "busy" });
    expect(await impatient.runningQueries.list()).toEqual([
      { description: expect.stringContaining(`PID ${holder.pid}`) },
    ]);

    const waiting = ask(new DuckDbWarehouse({ ...duckdb, lockWaitMs: 200_000 }), "SELECT 1 AS n");
    await holder.release();
    expect(await waiting).toEqual([{ n: 1 }]);
  });

  it("loses no write when two adapters use the file at once", async () => {
    await duckdb.run("CREATE TABLE tally AS SELECT 0 AS n");
    const adapters = [duckdb.warehouse, await open({ path: "shop.duckdb" })];
    const addOne = { sql: "UPDATE tally SET n = n + 1", purpose: "test" };
    await Promise.all(
      [...adapters, ...adapters].flatMap((one) => [one.catalog.change(addOne), ask(one, "FROM tally")]),
    );
    expect(await ask(duckdb.warehouse, "FROM tally")).toEqual([{ n: 4 }]);
  });

  it("stops a query that takes too long or gives too much", async () => {
    const endless = withDuckDb(duckdb, { timeLimitMs: 50 }, (connection) =>
      connection.run("SELECT max(hash(range)) FROM range(1e15::BIGINT)"),
    );
    await expect(endless).rejects.toThrow("stopped the query");
    await expect(ask(duckdb.warehouse, "FROM range(1e12::BIGINT)")).rejects.toThrow("more than 100,000 rows");
  });

  it("leaves a remote DuckDB, and an adapter of which it has none, to dbt", async () => {
    const remote = await open({ path: "md:shop?motherduck_token=hunter2" });
    expect([remote, await open({}, "snowflake")]).toMatchObject([{ inJob: {} }, { inJob: {} }]);
    expect(remote.database).not.toContain("hunter2");
  });
});

describe("table versions", () => {
  async function versionOf(sql) {
    await duckdb.run(`CREATE OR REPLACE TABLE main.digested AS ${sql}`);
    return (
      await duckdb.warehouse.versions.read([{ database: "shop", schema: "main", name: "digested" }])
    )[0];
  }

  it.each([
    ["SELECT []::INT[] AS a", "SELECT NULL::INT[] AS a"],
    ["SELECT INTERVAL 1 MONTH AS a", "SELECT INTERVAL 30 DAY AS a"],
    ["SELECT ['NULL'] AS a", "SELECT [NULL::TEXT] AS a"],
    ["SELECT '-' AS a", "SELECT NULL::TEXT AS a"],
    ["SELECT 'x' AS a, '' AS b", "SELECT '' AS a, 'x' AS b"],
    ["SELECT 1 AS a", "SELECT 1 AS b"],
    ["SELECT 1 AS a", "SELECT 1::BIGINT AS a"],
    ["FROM (VALUES (1), (1)) t(a)", "FROM (VALUES (2), (2)) t(a)"],
  ])("tells %s from %s", async (one, other) => {
    expect((await versionOf(one)).version).not.toBe((await versionOf(other)).version);
  });

  it("ignores the order of rows", async () => {
    const version = await versionOf("FROM range(5) ORDER BY 1");
    expect(version.state).toBe("known");
    expect(await versionOf("FROM range(5) ORDER BY 1 DESC")).toEqual(version);
  });

  it("only counts the rows of a table past the limit", async () => {
    const version = await versionOf("SELECT 1 a, 1 b, 1 c, 1 d, 1 e FROM range(1000001)");
    expect(version).toMatchObject({ state: "unknown", rows: 1_000_001 });
  });
});
