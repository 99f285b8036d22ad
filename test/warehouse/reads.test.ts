import { describe, expect, it } from "vitest";
import { standardDialect } from "../../functions/warehouse/dbt-show/dialect.ts";
import { sqlReads } from "../../functions/warehouse/reads/sql-reads.ts";
import { describeVarying } from "../../functions/warehouse/reads/varying.ts";

const named = [{ database: "shop", schema: "main", name: "orders" }];
const read = (type: string, sql: string) => sqlReads(sql, standardDialect(type), named);

describe("what SQL reads", () => {
  it.each([
    ["duckdb", "select CURRENT_DATE", "clock"],
    ["duckdb", 'select "current_date"', "clock"],
    ["duckdb", "select main.now /* */ ()", "clock"],
    ["duckdb", "select age(coalesce(a, b))", "clock"],
    ["duckdb", "select born.age()", "clock"],
    ["duckdb", "select a.age(b)", "clock"],
    ["duckdb", "select ago(interval 1 day)", "clock"],
    ["duckdb", "select extract(year from localtimestamp)", "clock"],
    ["duckdb", "select 1 from a join b on b.day = today()", "clock"],
    ["duckdb", "select * from range(current_date, d, interval 1 day)", "clock"],
    ["duckdb", "select * from t using sample 10%", "chance"],
    ["duckdb", "select nextval('s')", "chance"],
    ["duckdb", "select getvariable('x')", "session"],
    ["duckdb", "select * from t, 'rates.csv'", "file"],
    ["duckdb", "select * from t join read_parquet('a') using (id)", "file"],
    ["duckdb", "from query_table('t')", "function"],
    ["duckdb", "select (1", "unreadable"],
    ["postgres", "select * from only parent", "unreadable"],
    ["postgres", "select xmin::text from t", "unreadable"],
    ["postgres", "select 'now'::timestamp", "clock"],
    ["postgres", "select 1 where day < ' Yesterday 10:00 UTC'", "clock"],
    ["postgres", "select $$[today,)$$::daterange", "clock"],
    ["postgres", "select * from t tablesample bernoulli (1)", "chance"],
    ["postgres", "select user", "session"],
    ["bigquery", "select current_datetime('Europe/Paris')", "clock"],
    ["bigquery", "declare d date default current_date; select d", "clock"],
    ["bigquery", "select generate_uuid()", "chance"],
    ["bigquery", "select @@time_zone", "session"],
    ["bigquery", "select * from external_query('c', 'select 1')", "function"],
    ["bigquery", "create temp function f() returns int64 language js as 'x'; select f()", "function"],
    ["sqlite", "select date('now')", "clock"],
    ["duckdb", "select 'now()', 'today' -- current_date\n/* /* random() */ now() */", undefined],
    ["duckdb", "select age(a, b), t.current_date, now, user, 1 as current_time from t", undefined],
    ["postgres", `select 'order now', $x$ select now() $x$, "user"`, undefined],
    ["bigquery", `select """\ncurrent_date""", r'rand()' # now()\nfrom unnest(a)`, undefined],
  ])("on %s, finds in %j: %s", (type, sql, kind) => {
    expect(read(type, sql).varies?.kind).toBe(kind);
  });

  it("gives the line", () => {
    const { varies } = read("duckdb", "/* a\nb */ select 'c\nd',\r\n  now()");
    expect(varies && describeVarying(varies)).toBe("it reads the clock (now, line 4)");
  });

  it.each([
    [
      "duckdb",
      'select * from "shop"."main"."orders" o, raw . rates r join b on [1, x] = y, c',
      "raw.rates b c",
    ],
    ["duckdb", "with a as (select * from a), b (n) as materialized (from a) select * from b", "a"],
    ["duckdb", "with recursive a as (select 1 union select 1 from a) select * from a", ""],
    ["duckdb", "select * from (with a as (select 1) from a) x, a", "a"],
    [
      "duckdb",
      "select extract(day from d), a is distinct from b, (select 1 from c) from (d cross join e)",
      "c d e",
    ],
    ["duckdb", "pivot sales on year, month using sum(n)", "sales"],
    ["duckdb", "from (values (1), (2)) v(n), x: t select a, b", "t"],
    ["postgres", "select * from only a, lateral (table b) c union table d", "a b d"],
    [
      "bigquery",
      "select * from my-project.raw.t t, unnest(t.a) with offset o, `raw.events_*`",
      "my-project.raw.t raw.events_*",
    ],
    ["bigquery", "select * from `shop`.`main`.`orders` o, o.items", "o.items?"],
  ])("on %s, finds the tables of %j", (type, sql, tables) => {
    const found = read(type, sql).tables.map(
      ({ parts, mayBeColumn }) => parts.join(".") + (mayBeColumn ? "?" : ""),
    );
    expect(found.join(" ")).toBe(tables);
  });

  it("tells calls from syntax, types and aliases", () => {
    const sql = `select distinct on (a) util.Tax(cast(a as decimal(9, 2))), sum(b) over (order by c)
      from range(3) t(n) where a in (1) and not (b)`;
    expect(read("duckdb", sql).functions.map(({ name }) => name)).toEqual(["util.tax", "sum", "range"]);
  });
});
