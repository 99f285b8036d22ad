// Standard SQL for an adapter that sunup has no dialect of, with the few differences that its checks meet.
import type { Dialect } from "../../ports/warehouse.ts";
import { BIGQUERY, DIALECTS, DUCKDB } from "../dialects.ts";

const MYSQL_LIKE = ["mysql", "mariadb", "singlestore", "starrocks", "doris"];
const SPARK_LIKE = ["databricks", "spark", "glue", "fabricspark"];
const WITHOUT_BOOLEANS = [...MYSQL_LIKE, "sqlite", "clickhouse", "sqlserver", "fabric", "synapse", "oracle"];

export function standardDialect(type: string): Dialect {
  const known = DIALECTS.find(({ name }) => name === type);
  if (known) return known;
  const usesBackticks = MYSQL_LIKE.includes(type) || SPARK_LIKE.includes(type);
  const quoted = usesBackticks ? (name: string) => `\`${name.replaceAll("`", "``")}\`` : DUCKDB.quoteName;
  const textType = SPARK_LIKE.includes(type) ? "STRING" : MYSQL_LIKE.includes(type) ? "CHAR" : "VARCHAR(255)";
  return {
    ...DUCKDB,
    ...(usesBackticks && { stringLiteral: BIGQUERY.stringLiteral }),
    name: type,
    title: type,
    // Quotes would fix the case of a name, which Snowflake and others fold to upper case.
    quoteName: (name) => (/^[A-Za-z_]\w*$/.test(name) ? name : quoted(name)),
    castToText: (sql) => `CAST(${sql} AS ${textType})`,
    isOnRunDate: (column) => `${dateOf(type, column)} = @run_date`,
    lacksBooleans: WITHOUT_BOOLEANS.includes(type),
  };
}

/** SQLite's cast to a date would keep only the year. */
export function dateOf(type: string, sql: string): string {
  return type === "sqlite" ? `date(${sql})` : `CAST(${sql} AS DATE)`;
}
