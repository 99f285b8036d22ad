// Standard SQL for an adapter that sunup has no dialect of, with the few differences that its checks meet.
import { DateTime } from "luxon";
import type { Dialect } from "../../ports/warehouse.ts";
import { BIGQUERY, DIALECTS, DUCKDB } from "../dialects.ts";

const MYSQL_LIKE = ["mysql", "mariadb", "singlestore", "starrocks", "doris"];
const SPARK_LIKE = ["databricks", "spark", "glue", "fabricspark"];
const WITHOUT_BOOLEANS = [...MYSQL_LIKE, "sqlite", "clickhouse", "sqlserver", "fabric", "synapse", "oracle"];
/** These give a time with no offset, in the zone of the session or the column. */
const WITHOUT_OFFSETS = [...MYSQL_LIKE, ...SPARK_LIKE, "clickhouse"];

export function standardDialect(type: string): Dialect {
  const known = DIALECTS.find(({ name }) => name === type);
  if (known) return known;
  const usesBackticks = MYSQL_LIKE.includes(type) || SPARK_LIKE.includes(type);
  const quoted = usesBackticks ? (name: string) => `\`${name.replaceAll("`", "``")}\`` : DUCKDB.quoteName;
  const textType = SPARK_LIKE.includes(type) ? "STRING" : MYSQL_LIKE.includes(type) ? "CHAR" : "VARCHAR(255)";
  const castToText = (sql: string): string => `CAST(${sql} AS ${textType})`;
  return {
    ...DUCKDB,
    ...(usesBackticks && { stringLiteral: BIGQUERY.stringLiteral }),
    name: type,
    title: type,
    // Quotes would fix the case of a name, which Snowflake and others fold to upper case.
    quoteName: (name) => (/^[A-Za-z_]\w*$/.test(name) ? name : quoted(name)),
    castToText,
    isOnRunDate(column, runDate, zone) {
      const asWritten = `${dateOf(type, column)} = @run_date`;
      if (WITHOUT_OFFSETS.includes(type)) return asWritten;
      const text = castToText(column);
      const hasZone = ["%:__%+%", "%:__%-%", "%:__% %", "%:__%Z"]
        .map((like) => `${text} LIKE '${like}'`)
        .join(" OR ");
      const moment = (sql: string): string =>
        type === "sqlite" ? `datetime(${sql})` : `CAST(${sql} AS TIMESTAMP WITH TIME ZONE)`;
      const midnight = (days: number): string =>
        moment(
          `'${DateTime.fromISO(runDate, { zone }).plus({ days }).startOf("day").toFormat("yyyy-MM-dd HH:mm:ssZZ")}'`,
        );
      const inZone = `${moment(text)} >= ${midnight(0)} AND ${moment(text)} < ${midnight(1)}`;
      return `CASE WHEN ${hasZone} THEN ${inZone} ELSE ${asWritten} END`;
    },
    lacksBooleans: WITHOUT_BOOLEANS.includes(type),
  };
}

/** SQLite's cast to a date would keep only the year. */
export function dateOf(type: string, sql: string): string {
  return type === "sqlite" ? `date(${sql})` : `CAST(${sql} AS DATE)`;
}
