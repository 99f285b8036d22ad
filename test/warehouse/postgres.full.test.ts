import { spawn } from "node:child_process";
import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { stringify } from "yaml";
import { describeRelease } from "../../cli/deploy/stage-image.ts";
import { configOf } from "../../functions/config/release.ts";
import { configSchema } from "../../functions/config/schema.ts";
import { lateSourceSchema } from "../../functions/config/waits.ts";
import { prepareDedupe } from "../../functions/features/aws-costs/dedupe.ts";
import { dropCandidates } from "../../functions/features/cleanup/cleanup.ts";
import { googlePlatforms } from "../../functions/gcp/platform.ts";
import { standardDialect } from "../../functions/warehouse/dbt-show/dialect.ts";
import { DbtShowWarehouse } from "../../functions/warehouse/dbt-show/warehouse.ts";
import { inTransaction } from "../../functions/warehouse/postgres/connection.ts";
import { checkReadiness } from "../../functions/warehouse/readiness.ts";
import { readInputVersions } from "../../functions/warehouse/reads/inputs.ts";
import { config, profiles, projectIn, repository, writeTree } from "../deploy/support.ts";
import { warehouseContract } from "../ports/warehouse-contract.ts";
import {
  HAS_POSTGRES,
  installDbtPostgres,
  NO_POSTGRES,
  PASSWORD,
  startPostgres,
  type TestPostgres,
} from "../support/postgres.ts";
import { freePort } from "../support/servers.ts";

const ask = (warehouse, sql) => warehouse.query({ sql, purpose: "poll" });

async function outcome(warehouse, ready_when = "select true") {
  const wait = lateSourceSchema.parse({ name: "p", holds: "source:a.b", ready_when });
  const { state, final } = await checkReadiness(wait, {
    ...{ run_date: "2026-01-31", scheduled_at: "2026-01-31T09:00:00.000Z", timeZone: "UTC" },
    warehouse: async () => warehouse,
    plan: async () => undefined,
  });
  return state === "ready" ? "is ready" : final ? "fails at once" : "waits";
}

describe.skipIf(!HAS_POSTGRES)(`PostgreSQL (${NO_POSTGRES})`, () => {
  let postgres: TestPostgres;
  beforeAll(async () => {
    postgres = await startPostgres();
    await postgres.run("CREATE SCHEMA own", "CREATE TABLE own.t (id int)", "CREATE SEQUENCE own.counter");
    await postgres.asAdmin("CREATE TABLE own.private (id int); CREATE ROLE reader; GRANT reader TO builder");
  });
  afterAll(() => postgres.stop());

  warehouseContract(() => postgres);

  it.each([
    [{ password: "wrong" }, "fails at once"],
    [{ password: "" }, "fails at once"],
    [{ user: "nobody" }, "fails at once"],
    [{ dbname: "shpo" }, "fails at once"],
    [{ role: "nobody" }, "fails at once"],
    [{ sslmode: "verify-full" }, "fails at once"],
    [{ sslmode: "verify-ca", sslrootcert: "/no/such.crt" }, "fails at once"],
    [{ user: "plain", sslmode: "require" }, "fails at once"],
    [{ user: "plain" }, "is ready"],
  ])("with %j, a check %s", async (fields, expected) => {
    expect(await outcome(postgres.open(fields))).toBe(expected);
  });

  it("waits for a server that is down", async () => {
    expect(await outcome(postgres.open({ port: await freePort() }))).toBe("waits");
  });

  it.each([
    ["select count(*) > 0 from own.later", "waits"],
    ["select count(id) / count(*) = 1 from own.t", "waits"],
    ["select x.id > 0 from own.t", "fails at once"],
    ["select count(*) > 0 from own.private", "fails at once"],
    ["select count(*) > 0 from other.own.t", "fails at once"],
    ["select date 'soon' > @run_date", "fails at once"],
    ["select count(*) from own.t", "fails at once"],
    ["select nextval('own.counter') > 0", "fails at once"],
    ["with added as (insert into own.t values (1) returning id) select true", "fails at once"],
  ])("%s %s, and writes nothing", async (sql, expected) => {
    expect(await outcome(postgres.warehouse, sql)).toBe(expected);
    const written = "SELECT is_called OR EXISTS (SELECT FROM own.t) AS written FROM own.counter";
    expect(await postgres.query(written)).toEqual([{ written: false }]);
  });

  it("runs the standard SQL by which any other adapter judges a moment in the schedule's zone", async () => {
    const sql = `select id from (values (1, '2026-01-31 03:30:00+00'), (2, '2026-02-01T03:30:00Z'), (3, '2026-01-31'),
      (4, '2026-02-01 03:30:00'), (5, '2026-01-30 22:00:00-08')) as marks (id, t)
      where ${standardDialect("redshift").isOnRunDate("t", "2026-01-31", "America/New_York")}`;
    const rows = await postgres.warehouse.query({ sql, runDate: "2026-01-31", purpose: "poll" });
    expect(rows.map(({ id }) => id)).toEqual([2, 3, 5]);
  });

  it("follows sslmode, role and search_path", async () => {
    const encrypts = async (fields) =>
      (await ask(postgres.open(fields), "select ssl from pg_stat_ssl where pid = pg_backend_pid()"))[0].ssl;
    const sslrootcert = postgres.certificate;
    const modes = [{}, { sslmode: "disable" }, { sslmode: "allow" }, { sslmode: "verify-ca", sslrootcert }];
    expect(await Promise.all(modes.map(encrypts))).toEqual([true, false, false, true]);
    await expect(encrypts({ sslmode: "verify-full", sslrootcert })).rejects.toThrow(/does not match/);
    expect(await ask(postgres.open({ role: "READER" }), "select current_user as who")).toEqual([
      { who: "reader" },
    ]);
    expect(await ask(postgres.open({ search_path: "raw, own" }), "select count(*) as n from t")).toEqual([
      { n: 0 },
    ]);
  });

  it("stops a query that takes too long or gives too much", async () => {
    const slow = inTransaction(postgres.warehouse.settings, { timeLimitMs: 500 }, ({ rows }) =>
      rows("SELECT pg_sleep(60)"),
    );
    await expect(slow).rejects.toMatchObject({ message: /statement timeout/, isPermanent: false });
    await expect(ask(postgres.warehouse, "select generate_series(1, 1e12::bigint)")).rejects.toThrow(
      "100,000 rows",
    );
  });

  it("gives different rows different versions, whatever their order, and goes on past a table it can't read", async () => {
    const versionOf = async (rows) => {
      await postgres.run("DROP TABLE IF EXISTS own.v", `CREATE TABLE own.v (t, b) AS VALUES ${rows}`);
      const tables = ["private", "v"].map((name) => ({ database: "shop", schema: "own", name }));
      const [denied, { version }] = await postgres.warehouse.versions.read(tables);
      expect(denied).toMatchObject({
        state: "unknown",
        reason: expect.stringContaining("permission denied"),
      });
      return version;
    };
    const versions = [];
    for (const rows of [
      "('a', ''), ('b', 'c')",
      "('a', NULL), ('b', 'c')",
      "('a', 'c'), ('b', '')",
      "('b', 'c'), ('a', '')",
    ])
      versions.push(await versionOf(rows));
    expect(new Set(versions).size).toBe(3);
    expect(versions[3]).toBe(versions[0]);
  });

  it("gives no version where a name could mean two tables that differ only in case", async () => {
    await postgres.run(`CREATE TABLE own.twin (id int); CREATE TABLE own."Twin" (id int);
      CREATE VIEW own.pair AS TABLE own.twin UNION ALL TABLE own."Twin"`);
    const names = ["twin", "Twin", "pair"];
    const nodes = Object.fromEntries(
      names.map((name) => [name, { relation: { database: "shop", schema: "own", name } }]),
    );
    const found = await readInputVersions(async () => postgres.warehouse, nodes, names, "2026-01-31");
    const ambiguous = { state: "unknown", reason: expect.stringContaining("same name in lower case") };
    expect(names.map((name) => found[name].version)).toMatchObject([
      { state: "known" },
      ambiguous,
      ambiguous,
    ]);
  });

  it("drops views before their tables, and never a partition or what another schema's view reads", async () => {
    await postgres.run(`CREATE SCHEMA old; CREATE TABLE old.a (id serial); CREATE VIEW old.b AS TABLE old.a;
      CREATE MATERIALIZED VIEW old.c AS TABLE old.b; CREATE TABLE old.read (id int); CREATE VIEW own.v2 AS TABLE old.read;
      CREATE TABLE own.days (id int) PARTITION BY LIST (id); CREATE TABLE old.day PARTITION OF own.days FOR VALUES IN (1);
      CREATE FUNCTION own.f() RETURNS bigint LANGUAGE sql RETURN (SELECT count(*) FROM old.read)`);
    const { catalog } = postgres.open({ search_path: "old" });
    const readers = (await catalog.listDefinitions(["shop"])).filter(({ sql }) => sql.includes("old.read"));
    expect(readers.map(({ name }) => name)).toEqual(["v2", "f"]);
    const contents = await catalog.listContents({ database: "shop", schema: "old" });
    const candidates = contents
      .filter(({ kind }) => kind !== "other")
      .map((table) => ({ name: table.name, tables: [table] }));
    const { findings } = await dropCandidates(
      catalog,
      { candidates, overCap: [], warnings: [] },
      { drop: true, signal: new AbortController().signal, effect: (_, act) => act().then(() => true) },
    );
    expect(findings.map(({ name, fate }) => `${name} ${fate}`)).toEqual([
      "a dropped",
      "b dropped",
      "c dropped",
      "read not dropped",
    ]);
    await expect(
      catalog.dropTable({ database: "other", schema: "own", name: "t", kind: "table" }),
    ).rejects.toThrow("can't reach other");
  });

  it("removes an AWS delivery that a newer one replaces", async () => {
    await postgres.run(`CREATE TABLE own.cur ("bill/PayerAccountId", "bill/BillingPeriodStartDate", "lineItem/UsageStartDate", loaded) AS
      SELECT '1', DATE '2026-01-01', TIMESTAMPTZ '2026-01-01 00:00Z' + day * INTERVAL '1 day', DATE '2026-01-10' + last
      FROM generate_series(2, 3) AS last, generate_series(0, last) AS day`);
    const aws_costs = { table: "own.cur", delivery_column: "loaded" };
    const settings = configSchema.parse({ dbt: { project_dir: "." }, aws_costs }).aws_costs;
    expect(await (await prepareDedupe(postgres.warehouse, settings)).apply()).toBe(3);
    expect(await postgres.query("SELECT count(*)::int AS n FROM own.cur")).toEqual([{ n: 4 }]);
  });

  it("lists dbt's queries, and cancels only those that one invocation left", async () => {
    const fromMs = Date.now();
    for (const [target_name, node] of [
      ["local", "left"],
      ["local", "other"],
      ["dev", "left"],
    ]) {
      const client = await postgres.connect({ application_name: "dbt" });
      onTestFinished(() => client.end());
      await client.query(
        `/* {"app": "dbt", "profile_name": "shop", "target_name": "${target_name}", "node_id": "${node}"} */ BEGIN`,
      );
    }
    const { runningQueries } = postgres.warehouse;
    expect(await runningQueries.list()).toHaveLength(3);
    expect(await postgres.open({ user: "plain" }).runningQueries.list()).toHaveLength(3);
    const unfinished = { nodes: ["left"], fromMs, toMs: Date.now() };
    expect(await runningQueries.cancel("id-1", { ...unfinished, fromMs: 0, toMs: fromMs - 60_000 })).toBe(0);
    expect(await runningQueries.cancel("id-1", unfinished)).toBe(1);
    await expect.poll(() => runningQueries.list(), { timeout: 30_000 }).toHaveLength(2);
  });

  it("finds and ends the query of a real dbt that was killed", async () => {
    const cwd = repository({
      "profiles.yml": { shop: { target: "local", outputs: { local: postgres.target } } },
      "models/orders.sql": "{{ config(materialized='table') }} select pg_sleep(600)::text as slept",
    });
    const fromMs = Date.now();
    const dbt = spawn(await installDbtPostgres(), ["run"], {
      cwd,
      env: { DO_NOT_TRACK: "1" },
      stdio: "ignore",
    });
    onTestFinished(() => void dbt.kill("SIGKILL"));
    const sleeping = () =>
      postgres.query(
        "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND application_name = 'dbt'",
      );
    await expect.poll(sleeping, { timeout: 180_000, interval: 500 }).toHaveLength(1);
    dbt.kill("SIGKILL");
    const { runningQueries } = postgres.warehouse;
    expect(await runningQueries.list()).toEqual([
      { description: expect.stringContaining("model.shop.orders") },
    ]);
    expect(
      await runningQueries.cancel("id-1", { nodes: ["model.shop.orders"], fromMs, toMs: Date.now() }),
    ).toBe(1);
    await expect.poll(() => runningQueries.list(), { timeout: 30_000 }).toEqual([]);
  });

  it("is reached by a deployed function with only the release and its secret, and by the job with the profile", async () => {
    const target = { ...postgres.target, password: "{{ env_var('DB_PASSWORD') }}" };
    const folder = repository({
      "profiles.yml": profiles(target),
      "sunup.yml": config({ secrets: { DB_PASSWORD: "db" } }),
    });
    const { stored, files } = await describeRelease(await projectIn(folder));
    const app = writeTree(mkdtempSync(join(tmpdir(), "app-")), {
      "dbt_project.yml": { name: "shop", profile: "shop" },
      "profiles.yml": files.get("app/profiles.yml").text,
    });
    const env = { DB_PASSWORD: PASSWORD, PATH: process.env.PATH, SUNUP_DBT: await installDbtPostgres() };
    for (const place of [{ configDir: "/nowhere" }, { configDir: app, isJob: true }]) {
      const platform = googlePlatforms({
        project: "acme-data",
        region: "us-central1",
        name: "sunup",
        endpoints: {},
      })({ ...place, env, log() {} });
      expect(await outcome(await platform.warehouse(configOf(stored)))).toBe("is ready");
    }
  });
});

describe.skipIf(!HAS_POSTGRES)(`dbt show, on dbt-postgres (${NO_POSTGRES})`, () => {
  let postgres: TestPostgres;
  let open: (fields?: object) => DbtShowWarehouse;
  beforeAll(async () => {
    postgres = await startPostgres();
    const executable = await installDbtPostgres();
    open = (fields) => {
      const profilesDir = mkdtempSync(join(tmpdir(), "profile-"));
      const connection = { ...postgres.target, retries: 0, ...fields };
      writeFileSync(
        join(profilesDir, "profiles.yml"),
        stringify({ shop: { outputs: { local: connection } } }),
      );
      const profile = {
        name: "shop",
        target: "local",
        type: "postgres",
        profilesDir,
        connection,
        unrendered: {},
      };
      return new DbtShowWarehouse(profile, {
        executable,
        projectDir: profilesDir,
        vars: {},
        env: { DO_NOT_TRACK: "1" },
      });
    };
  });
  afterAll(() => postgres.stop());

  warehouseContract(() => ({ ...postgres, warehouse: open() }), { throughDbt: true });

  it("fails at once on a wrong password, and waits for a server that is down", async () => {
    expect(await outcome(open({ password: "wrong" }))).toBe("fails at once");
    expect(await outcome(open({ port: await freePort() }))).toBe("waits");
  });
});
