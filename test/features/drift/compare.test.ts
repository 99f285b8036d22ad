import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { diffText, isSameSql, MAX_SQL_LENGTH } from "../../../functions/features/drift/compare.ts";
import { changedSide, diffId } from "../../../functions/features/drift/drift.ts";
import { BIGQUERY, DIALECTS, DUCKDB, dialectOf } from "../../../functions/warehouse/dialects.ts";
import { tokenize } from "../../../functions/warehouse/sql-tokens.ts";

describe.each(DIALECTS)("on $name", (dialect) => {
  test.each([
    ["select a,b from t", "\r\n  SELECT a ,\n\tb\r\nFROM t ;\n"],
    ["select a -- it's a\nfrom t", "select /* a's */ a from t; -- done"],
    ["select count(*) from t where x=-1", "select COUNT( * ) from t where x = - 1"],
    ["select */* all */from t", "select * from t"],
    ["select a-b.c from t", "select a - b.c from t"],
  ])("%j is the same as %j", (a, b) => expect(isSameSql(a, b, dialect)).toBe(true));

  test.each([
    ["select 'a b'", "select 'a  b'"],
    ["select 'select'", "select 'SELECT'"],
    ["select 'a -- x'", "select 'a -- y'"],
    ["select '/* x */'", "select '/* y */'"],
    ["select 'a\r\nb'", "select 'a\nb'"],
    ["select 'it''s a'", "select 'it''s  a'"],
    ['select "a b"', 'select "a  b"'],
    ["select email from t", "select EMAIL from t"],
    ["select 1 as date", "select 1 as DATE"],
    ["select t.order from t", "select t.ORDER from t"],
    ["select 1 from d.users", "select 1 from d.Users"],
    ["select a - -b", "select a --b"],
    ["select a -- x\n, b", "select a -- x , b"],
    ["select 1e2", "select 1 e2"],
    ["select b'1'", "select b '1'"],
    ["select 'a'\n'b'", "select 'a' 'b'"],
    ["select 1; select 2", "select 1 select 2"],
    ["select 1", "select 1 /* never closed"],
    ["select 'open  a", "select 'open a"],
  ])("%j differs from %j", (a, b) => expect(isSameSql(a, b, dialect)).toBe(false));

  test("loses no character, and ignores none inside a string", () => {
    const text = fc.string({ unit: fc.constantFrom(..."'\"`\\-#/*$;. \nreE1é") });
    const literal = (value: string) =>
      `'${dialect === DUCKDB ? value.replaceAll("'", "''") : value.replace(/['\\]/g, "\\$&")}'`;
    const property = fc.property(text, text, (a, b) => {
      const texts = tokenize(a, dialect).map((token) => token.text);
      expect(texts.join("")).toBe(a);
      expect(isSameSql(`select ${literal(a)}`, `SELECT  ${literal(b)};`, dialect)).toBe(a === b);
    });
    fc.assert(property, { seed: 7, numRuns: 500 });
  });

  test("reads a string as long as the limit", () => {
    expect(tokenize(`'${"a".repeat(MAX_SQL_LENGTH)}'`, dialect)).toHaveLength(1);
  });
});

test.each([
  ["bigquery", "select 1 # a", "select 1 # b", true],
  ["duckdb", "select #1 from t", "select #2 from t", false],
  ["bigquery", "select 'a\\' -- x'", "select 'a\\' -- y'", false],
  ["duckdb", "select 'a\\' -- x'", "select 'a\\' -- y'", true],
  ["duckdb", "select e'a\\' -- x'", "select e'a\\' -- y'", false],
  ["bigquery", "select '''it's  a'''", "select '''it's a'''", false],
  ["duckdb", "select $x$ a  b $x$", "select $x$ a b $x$", false],
  ["duckdb", "select /* /* a */ b */ 1", "select 1", true],
  ["bigquery", "select /* /* a */ b, /* */ 1", "select 1", false],
  ["bigquery", "from `my-shop`.`d`.`t`", "from `my-shop.d.t`", true],
  ["bigquery", "from `my-shop`.`d`.`t`", "from my-shop.d.t", true],
  ["bigquery", "from `my-shop`.`d`.`t`", "from d.t", false],
  ["duckdb", 'from "w"."d"."t"', "from w.d.t", true],
  ["duckdb", 'from "w.d".t', "from w.d.t", false],
  ["duckdb", 'select "current_date"', "select current_date", false],
] as const)("on %s, %j against %j is %s", (dialect, a, b, isSame) => {
  expect(isSameSql(a, b, dialectOf(dialect))).toBe(isSame);
});

test.each([
  ["select 1", "SELECT 1;", undefined, undefined],
  ["select 2", "select 2", "select 1", undefined],
  ["select 2", "SELECT 1", "select 1", "dbt"],
  ["select 1", "select 2", "select 1", "hightouch"],
  ["select 2", "select 3", "select 1", "both"],
  ["select 2", "select 3", undefined, "unknown"],
])("dbt %j and live %j, once %j: %s changed", (dbtSql, liveSql, agreedSql, side) => {
  expect(changedSide({ dbtSql, liveSql, agreedSql, dialect: BIGQUERY })).toBe(side);
});

test("a diff keeps its id through reformatting, and only through that", () => {
  const id = (liveSql: string) => diffId({ dbtSql: "select 1", liveSql, dialect: BIGQUERY });
  expect(id("SELECT\n2")).toBe(id("select 2"));
  expect(id("select 3")).not.toBe(id("select 2"));
});

test("a diff marks the changed line, whatever the line endings", () => {
  expect(diffText("select a\nfrom t", "select b\r\nfrom t\r\n")).toBe(
    "--- dbt\n+++ Hightouch\n@@ -1,2 +1,2 @@\n-select a\n+select b\n from t",
  );
});
