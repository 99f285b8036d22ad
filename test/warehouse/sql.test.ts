import { expect, test } from "vitest";
import { requirePart } from "../../functions/ports/warehouse.ts";
import { BIGQUERY, DUCKDB } from "../../functions/warehouse/dialects.ts";
import { bindRunDate, requireOneRead } from "../../functions/warehouse/sql.ts";

test.each([
  [DUCKDB, `select ';', ";x".a, $$;x$$ /* /* */ ;x */; -- ;x`],
  [BIGQUERY, "(select '\\';x', `;x`.a, '''';x''') # ;x"],
])("a semicolon in quotes or a comment ends no statement (%#)", (dialect, sql) => {
  expect(() => requireOneRead(sql, dialect)).not.toThrow();
});

test.each([
  "select 1; a.b",
  "select @$$1$$; drop table t",
  "select @e'\\''; drop table t; --'",
  "select 1 /* /* */ ' */; drop table t; --'",
])("%s is more than one statement", (sql) => {
  expect(() => requireOneRead(sql, DUCKDB)).toThrow("must be one query");
});

test("binds @run_date right after an operator, but not in a quoted name", () => {
  const query = { sql: `select "@run_date" where day>=@run_date`, runDate: "2026-01-31", purpose: "poll" };
  expect(bindRunDate(query, DUCKDB).sql).toBe(`select "@run_date" where day>=($1::DATE)`);
});

test.each(["catalog", "transfers"] as const)("says when a warehouse lacks %s", (part) => {
  expect(() => requirePart({ dialect: DUCKDB } as never, part)).toThrow(
    /needs .*, but the dbt target is DuckDB/,
  );
});
