// What every Warehouse promises. The SQL here is the part that all dialects share.
import { beforeAll, describe, expect, it } from "vitest";
import {
  readDefinitionsVersion,
  readInputVersions,
  readOutputVersions,
  resolveReads,
} from "../../functions/warehouse/reads/inputs.ts";
import { sqlReads } from "../../functions/warehouse/reads/sql-reads.ts";
import { readVersions } from "../../functions/warehouse/versions.ts";
import type { TestWarehouse } from "../support/warehouses.ts";

/** `throughDbt` is for an adapter with only the required members, whose values have been through JSON. */
export function warehouseContract(current: () => TestWarehouse, { throughDbt = false } = {}) {
  describe("the warehouse contract", () => {
    const warehouse = () => current().warehouse;
    const ask = (sql, runDate = "2026-01-31") => warehouse().query({ sql, runDate, purpose: "poll" });
    const isPostgres = () => warehouse().dialect.name === "postgres";
    const civil = () => (isPostgres() ? "TIMESTAMP" : "DATETIME");
    const withParts = (name, body) =>
      it(name, ({ skip }) => {
        skip(throughDbt, "dbt show has none of the port's optional parts");
        return body();
      });
    const raw = { database: "shop", schema: "raw" };

    beforeAll(async () => {
      await current().createSchema("raw");
      await current().run(
        `CREATE TABLE raw.orders AS SELECT 1 AS id, DATE '2026-01-30' AS day
         UNION ALL SELECT 2, DATE '2026-01-31' UNION ALL SELECT 3, DATE '2026-01-31'
         UNION ALL SELECT 4, DATE '2026-01-31' UNION ALL SELECT 5, DATE '2026-02-01'`,
        "CREATE TABLE raw.refunds AS SELECT 1 AS id",
        "CREATE VIEW raw.recent AS SELECT id FROM raw.orders",
      );
    });

    it("gives plain values", async () => {
      const rows = await ask(`SELECT CAST(9007199254740991 AS BIGINT) AS big, CAST(1.5 AS NUMERIC) AS exact,
        TRUE AS yes, 'é' AS word, CAST(NULL AS DATE) AS nothing_yet, DATE '2026-01-31' AS day,
        TIMESTAMP '2026-01-31 09:00:00.250' AS moment, CAST('2026-01-31 09:00:00' AS ${civil()}) AS civil,
        ${isPostgres() ? "ARRAY" : ""}[1, 2] AS ids`);
      const inJson = { moment: "2026-01-31T09:00:00.250000", civil: "2026-01-31T09:00:00", ids: "[1, 2]" };
      expect(rows).toEqual([
        {
          big: 9007199254740991,
          exact: 1.5,
          yes: true,
          word: "é",
          nothing_yet: null,
          day: "2026-01-31",
          moment: "2026-01-31T09:00:00.250Z",
          civil: "2026-01-31T09:00:00.000Z",
          ids: [1, 2],
          ...(throughDbt && inJson),
        },
      ]);
    });

    it("gives every row, and none when there are none", async () => {
      expect((await ask("SELECT id FROM raw.orders ORDER BY id")).map(({ id }) => id)).toEqual([
        1, 2, 3, 4, 5,
      ]);
      expect(await ask("SELECT id FROM raw.orders WHERE id < 0")).toEqual([]);
    });

    it("judges a moment's date in a zone, and any other value as it is written", async () => {
      const { dialect } = warehouse();
      const moment = dialect.name === "bigquery" ? "TIMESTAMP" : "TIMESTAMPTZ";
      const pairs = [
        [`${moment} '2026-01-31 03:30:00+00'`, `${moment} '2026-02-01 03:30:00+00'`],
        ["'2026-01-31T03:30:00Z'", "'2026-02-01T03:30:00Z'"],
        ["DATE '2026-01-30'", "DATE '2026-01-31'"],
        [`${civil()} '2026-02-01 03:30:00'`, `${civil()} '2026-01-31 03:30:00'`],
        ["'2026-01-30'", "'2026-01-31'"],
      ];
      for (const [other, tonight] of throughDbt ? pairs.slice(0, 1) : pairs) {
        const sql = `SELECT id FROM (SELECT 1 AS id, ${other} AS t UNION ALL SELECT 2, ${tonight}) AS marks
          WHERE ${dialect.isOnRunDate("t", "2026-01-31", "America/New_York")}`;
        expect([tonight, await ask(sql)]).toEqual([tonight, [{ id: 2 }]]);
      }
    });

    it("binds @run_date as a date, however often it is used", async () => {
      const sql = `SELECT COUNT(*) AS n, MAX(@run_date) AS day FROM ${warehouse().table("raw.orders")}
        WHERE ${warehouse().dialect.quoteName("day")} = @run_date;`;
      expect(await ask(sql)).toEqual([{ n: 3, day: "2026-01-31" }]);
    });

    it("reads no SQL as a template", async () => {
      expect(await ask("SELECT '{{ 1 }} {% raw %} 100%' AS word")).toEqual([
        { word: "{{ 1 }} {% raw %} 100%" },
      ]);
    });

    it("leaves @run_date alone in strings and comments", async () => {
      expect(await ask("SELECT /* it's @run_date; */ '@run_date;' AS word -- @run_date")).toEqual([
        { word: "@run_date;" },
      ]);
    });

    it.each(["raw.nothing", "nowhere.orders", "shop.raw.nothing"])("calls %s missing", async (table) => {
      await expect(ask(`SELECT 1 FROM ${warehouse().table(table)}`)).rejects.toMatchObject({
        fault: "missing",
      });
    });

    it.each(["SELECT nope FROM raw.orders", "SELECT (1"])(
      "calls %s wrong for good, and not missing",
      async (sql) => {
        await expect(ask(sql)).rejects.toMatchObject({
          fault: "other",
          isPermanent: true,
          message: expect.stringMatching(/^(DuckDB|BigQuery|PostgreSQL|postgres): /),
        });
      },
    );

    it.each(["DELETE FROM raw.orders WHERE TRUE", "SELECT 1; DROP TABLE raw.orders"])(
      "won't read with %s",
      async (sql) => {
        await expect(ask(sql)).rejects.toThrow(/must be (a|one) query/);
        expect(await ask("SELECT COUNT(*) AS n FROM raw.orders")).toEqual([{ n: 5 }]);
      },
    );

    it("counts the rows of tables, but not of views or of what is missing", async () => {
      const counts = await warehouse().rowCounts([
        "raw.orders",
        "shop.raw.refunds",
        "raw.recent",
        "raw.no",
        "no.no",
      ]);
      expect(Object.fromEntries(counts)).toEqual({ "raw.orders": 5, "shop.raw.refunds": 1 });
    });

    withParts("lists and describes", async () => {
      expect(await warehouse().catalog.listSchemas("shop")).toContain("raw");
      expect(await warehouse().catalog.listContents(raw)).toEqual([
        { ...raw, name: "orders", kind: "table" },
        { ...raw, name: "recent", kind: "view" },
        { ...raw, name: "refunds", kind: "table" },
      ]);
      const { columns } = await warehouse().catalog.describeTable({ ...raw, name: "orders" });
      expect(columns).toEqual([
        { name: "id", type: "INTEGER" },
        { name: "day", type: "DATE" },
      ]);
    });

    withParts("never lists a missing schema as empty", async () => {
      await expect(warehouse().catalog.listContents({ ...raw, schema: "nowhere" })).rejects.toMatchObject({
        fault: "missing",
      });
      await expect(warehouse().catalog.describeTable({ ...raw, name: "no" })).rejects.toMatchObject({
        fault: "missing",
      });
    });

    withParts("says how many rows a statement changed", async () => {
      await current().createSchema("changed");
      await current().run("CREATE TABLE changed.orders AS SELECT * FROM raw.orders");
      const statement = {
        sql: "DELETE FROM changed.orders WHERE day = @run_date",
        runDate: "2026-01-31",
        purpose: "Test Run",
      };
      expect(await warehouse().catalog.change(statement)).toBe(3);
      expect(await warehouse().catalog.change(statement)).toBe(0);
    });

    withParts("drops a schema only once it is empty, and twice does no harm", async () => {
      const schema = { database: "shop", schema: "scratch" };
      await current().createSchema("scratch");
      await current().run(
        "CREATE TABLE scratch.t AS SELECT 1 AS id",
        "CREATE VIEW scratch.v AS SELECT 1 AS id",
      );
      await expect(warehouse().catalog.dropSchema(schema)).rejects.toMatchObject({ fault: "other" });
      const contents = await warehouse().catalog.listContents(schema);
      expect(contents).toHaveLength(2);
      for (const table of [...contents, ...contents]) await warehouse().catalog.dropTable(table);
      await warehouse().catalog.dropSchema(schema);
      await warehouse().catalog.dropSchema(schema);
      expect(await warehouse().catalog.listSchemas("shop")).not.toContain("scratch");
    });

    withParts(
      "gives a table a version that lasts until it changes, and tells absent from unknown",
      async () => {
        await current().createSchema("versioned");
        await current().run("CREATE TABLE versioned.t AS SELECT 1 AS id");
        const table = { ...raw, schema: "versioned", name: "t" };
        const others = [
          { ...raw, name: "recent" },
          { ...raw, name: "orders_*" },
          { ...raw, name: "no" },
          { ...raw, schema: "nowhere", name: "t" },
        ];
        const [first, ...rest] = await warehouse().versions.read([table, ...others]);
        expect(first).toMatchObject({ state: "known", rows: 1 });
        expect(rest.map(({ state }) => state)).toEqual(["unknown", "unknown", "absent", "absent"]);
        expect(await warehouse().versions.read([table])).toEqual([first]);

        // Not an INSERT, after which the BigQuery emulator keeps its old metadata.
        await current().run(
          ...(isPostgres()
            ? ["INSERT INTO versioned.t VALUES (1)"]
            : ["CREATE OR REPLACE TABLE versioned.t AS SELECT 1 AS id UNION ALL SELECT 1"]),
        );
        const [second] = await warehouse().versions.read([table]);
        expect(second).toMatchObject({ state: "known", rows: 2 });
        expect(second.version).not.toBe(first.version);
      },
    );

    withParts("lists the columns of many tables at once, and none for one that isn't there", async () => {
      await current().createSchema("listed");
      await current().run("CREATE TABLE listed.t AS SELECT 1 AS id, 'a' AS label");
      const table = { ...raw, schema: "listed", name: "t" };
      const found = await warehouse().columns.read([
        { ...table, name: "no" },
        table,
        { ...table, name: "t*" },
      ]);
      const { columns } = await warehouse().catalog.describeTable(table);
      expect(columns.map(({ name }) => name)).toEqual(["id", "label"]);
      expect(found).toEqual([undefined, columns, undefined]);
    });

    const open = async () => warehouse();

    it("versions sources by their queries, and goes on past one that fails", async () => {
      const nodes = {
        before: { version_query: "SELECT id FROM raw.orders WHERE day < @run_date" },
        same: { version_query: "SELECT id FROM raw.refunds WHERE '{{ %}' <> 'é'" },
        other: { version_query: "SELECT id FROM raw.orders" },
        nothing: { version_query: "SELECT max(id) AS id FROM raw.orders WHERE id < 0" },
        broken: { version_query: "SELECT id FROM raw.no_such_table" },
      };
      const found = await readVersions(open, nodes, Object.keys(nodes), "2026-01-31");
      expect(Object.values(found).map(({ state }) => state)).toEqual([
        "known",
        "known",
        "known",
        "unknown",
        "unknown",
      ]);
      expect(found.same).toEqual(found.before);
      expect(found.other).not.toEqual(found.before);
      expect(found.broken).toMatchObject({ reason: expect.stringContaining("no_such_table") });
    });

    withParts("loses no digit and no column of a version query", async () => {
      const selects = [
        ["max(1), max(2)", "max(3), max(2)"],
        ["9007199254740992", "9007199254740993"],
        ["TIMESTAMP '2026-01-31 09:00:00.000100'", "TIMESTAMP '2026-01-31 09:00:00.000200'"],
        ["CAST('10000000000.000000001' AS NUMERIC)", "CAST('10000000000.000000002' AS NUMERIC)"],
      ].flat();
      const numeric = warehouse().dialect.name === "duckdb" ? "NUMERIC(30, 9)" : "NUMERIC";
      const queries = selects.map((list) => ({
        version_query: `SELECT ${list.replace("NUMERIC", numeric)} FROM raw.refunds`,
      }));
      const found = Object.values(
        await readVersions(open, { ...queries }, Object.keys(queries), "2026-01-31"),
      );
      expect(found.map(({ state }) => state)).toEqual(selects.map(() => "known"));
      expect(new Set(found.map(({ version }) => version)).size).toBe(selects.length);
    });

    withParts("versions a view by all that is below it, unless that reads the clock", async () => {
      await current().createSchema("seen");
      await current().run(
        "CREATE TABLE seen.t AS SELECT 1 AS id",
        "CREATE VIEW seen.plain AS SELECT abs(id) AS id FROM seen.t",
        "CREATE VIEW seen.outer_plain AS SELECT count(*) AS n FROM seen.plain",
        "CREATE VIEW seen.dated AS SELECT id, CURRENT_DATE AS day FROM seen.t",
        "CREATE VIEW seen.outer_dated AS SELECT id FROM seen.dated",
      );
      const relation = (name) => ({ ...raw, schema: "seen", name });
      const nodes = {
        plain: { relation: relation("outer_plain") },
        dated: { relation: relation("outer_dated") },
      };
      const read = () => readInputVersions(open, nodes, ["plain", "dated"], "2026-01-31");
      const outputs = () => readOutputVersions(open, nodes, ["plain", "dated"], "2026-01-31");
      const [first, definitions] = [await read(), await outputs()];
      expect(first.plain).toMatchObject({
        version: { state: "known" },
        tables: ["plain", "t"].map(relation),
      });
      expect(first.dated.version).toMatchObject({
        reason: expect.stringMatching(/seen\.dated: it reads the clock/),
      });
      expect(await read()).toEqual(first);

      await current().run(
        isPostgres() ? "UPDATE seen.t SET id = 2" : "CREATE OR REPLACE TABLE seen.t AS SELECT 2 AS id",
      );
      expect((await read()).plain.version).not.toEqual(first.plain.version);
      expect(definitions.dated.state).toBe("known");
      expect(await outputs()).toEqual(definitions);
    });

    /** What reuse sees before and after each of the statements for this warehouse. */
    async function expectEachToShow(skip, statements, read) {
      const [setUp, ...changes] = statements[warehouse().dialect.name] ?? [];
      skip(!setUp || throughDbt, "only DuckDB's and PostgreSQL's versions are read from their catalogs");
      await current().run(...setUp);
      for (const change of changes) {
        const before = await read();
        expect([before.state, await read()]).toEqual(["known", before]);
        await current().run(change);
        expect(await read(), change).not.toEqual(before);
      }
    }

    it("sees a type, an operator or a cast change, but not a table come", async ({ skip }) => {
      const fn = (name, body) =>
        `CREATE OR REPLACE FUNCTION raw.${name} RETURNS int LANGUAGE sql AS 'SELECT ${body}'`;
      const statements = {
        duckdb: [
          ["CREATE TYPE raw.tier AS ENUM ('a')", "CREATE TYPE raw.money AS DECIMAL(9, 2)"],
          "CREATE OR REPLACE TYPE raw.tier AS ENUM ('a', 'b')",
          "CREATE OR REPLACE TYPE raw.money AS DECIMAL(9, 3)",
        ],
        postgres: [
          [
            ...["CREATE TYPE raw.tier AS ENUM ('a')", "CREATE DOMAIN raw.money AS numeric"],
            ...["CREATE TYPE raw.pair AS (a int)", fn("div(int, int)", "0"), fn("rank(raw.tier)", "0")],
            "CREATE OPERATOR raw.// (LEFTARG = int, RIGHTARG = int, FUNCTION = raw.div)",
            "CREATE CAST (raw.tier AS int) WITH FUNCTION raw.rank",
          ],
          "ALTER TYPE raw.tier ADD VALUE 'b'",
          "ALTER DOMAIN raw.money ADD CHECK (VALUE > 0)",
          "ALTER TYPE raw.pair ADD ATTRIBUTE b int",
          fn("div(int, int)", "1"),
          fn("rank(raw.tier)", "1"),
          "ALTER ROLE ALL IN DATABASE shop SET lc_time = 'POSIX'",
        ],
      };
      const read = () => readDefinitionsVersion(open);
      await expectEachToShow(skip, statements, read);
      const before = await read();
      await current().run("CREATE TABLE raw.new_table (id int)");
      expect(await read()).toEqual(before);
    });

    it("sees what changes a reader's answer and no row's text", async ({ skip }) => {
      const setUp = ["CREATE TABLE raw.words AS SELECT 'a' AS word"];
      const collate = (name) => `ALTER TABLE raw.words ALTER word TYPE text COLLATE ${name}`;
      const nodes = { words: { relation: { ...raw, name: "words" } } };
      const read = async () => (await readInputVersions(open, nodes, ["words"], "2026-01-31")).words.version;
      await expectEachToShow(
        skip,
        {
          duckdb: [setUp, collate("nocase"), "ALTER TABLE raw.words ADD either UNION(n int, s text)"],
          postgres: [setUp, collate('"C"'), "ALTER TABLE raw.words ENABLE ROW LEVEL SECURITY"],
        },
        read,
      );
      expect((await read()).state).toBe("unknown");
    });

    withParts("finds tables named without ref, and tells its own functions from a user's", async () => {
      await current().run(
        ...({
          duckdb: ["CREATE MACRO raw.tax(n) AS n * 2"],
          postgres: ["CREATE FUNCTION raw.tax(n int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT n * 2'"],
        }[warehouse().dialect.name] ?? []),
      );
      const reads = Object.entries({
        plain: `SELECT coalesce(sum(id), 0), concat('a', 'b'), date_trunc('day', day), nullif(1, 2), greatest(1, 2),
          extract(year FROM day), CAST(1 AS numeric(9, 2)), row_number() OVER (), trim(' '), md5('') FROM raw.orders`,
        own: "SELECT\nraw.tax(1)",
        lost: "SELECT 1 FROM raw.no_such_table",
      }).map(([id, sql]) => [id, sqlReads(sql, warehouse().dialect, [])]);
      expect(await resolveReads(open, Object.fromEntries(reads))).toEqual({
        plain: { relations: [{ ...raw, name: "orders" }] },
        own: { varies: { kind: "function", text: "raw.tax", line: 2 }, relations: [] },
        lost: { varies: { kind: "table", text: "raw.no_such_table", line: 1 }, relations: [] },
      });
    });

    withParts("finds no dbt in an idle warehouse", async () => {
      expect(await warehouse().runningQueries.list()).toEqual([]);
      expect(await warehouse().runningQueries.cancel("0b8f6c1e-5d0a-4f4e-9a57-3f1f6f1f2a10")).toBe(0);
    });
  });
}
