// The queries that compare data. Each gives only counts, so no row value leaves the warehouse.
import { type Relation, type Warehouse, WarehouseError } from "../../../../ports/warehouse.ts";
import { quotedPath } from "../../../../warehouse/sql.ts";
import type { Column } from "../../facts.ts";
import { typeInCast } from "../sql/tokens.ts";
import type { Cast } from "./text.ts";

export const MIN_SHARE = 0.99;

export interface Agreement {
  rows: number;
  /** The share of the old rows that are kept, in the column where it is lowest. */
  share: number;
  worstColumn?: string;
  /** The columns that had a value in some old row. Nulls confirm nothing. */
  filled: string[];
}

export interface Comparison {
  old: Relation;
  now: Relation;
  /** Empty to match on all of `columns`. */
  key: string[];
  columns: string[];
}

const quoted = ({ dialect }: Warehouse, relation: Relation): string => quotedPath(dialect, relation);

async function counts(warehouse: Warehouse, expressions: string[], from: string): Promise<number[]> {
  const sql = `select ${expressions.map((expression, index) => `${expression} as n${index}`).join(", ")} from ${from}`;
  const [row = {}] = await warehouse.query({ sql, purpose: "repair" });
  return expressions.map((_, index) => Number(row[`n${index}`] ?? 0));
}

const countIf = (condition: string): string => `sum(case when ${condition} then 1 else 0 end)`;

/** Undefined when there is no such table. */
export async function columnsOf(warehouse: Warehouse, table: Relation): Promise<Column[] | undefined> {
  if (!warehouse.columns)
    throw new WarehouseError("other", `sunup can't list a table's columns on ${warehouse.dialect.title}.`);
  return (await warehouse.columns.read([table]))[0];
}

/** Counts each column's filled rows apart, or any mostly empty column would pass for another. */
export async function compare(
  warehouse: Warehouse,
  { old, now, key, columns }: Comparison,
): Promise<Agreement> {
  const { quoteName, castToText } = warehouse.dialect;
  const text = (table: string, column: string): string => castToText(`${table}.${quoteName(column)}`);
  let sums: string[];
  let from: string;
  if (key.length > 0) {
    const isFound = `n.${quoteName(key[0] ?? "")} is not null`;
    const on = key.map((column) => `o.${quoteName(column)} = n.${quoteName(column)}`).join(" and ");
    from = `${quoted(warehouse, old)} o left join ${quoted(warehouse, now)} n on ${on}`;
    sums = columns.flatMap((column) => {
      const [was, is] = [text("o", column), text("n", column)];
      return [
        countIf(`${isFound} and ${was} is not distinct from ${is}`),
        `count(${was})`,
        countIf(`${was} = ${is}`),
      ];
    });
    sums.unshift("count(*)", countIf(isFound));
  } else {
    const names = columns.map((_, index) => `c${index}`);
    const side = (table: Relation, isOld: number): string =>
      `select ${columns.map((column, index) => `${text("t", column)} as c${index}`).join(", ")}, ${isOld} as is_old from ${quoted(warehouse, table)} t`;
    const both = `(${side(old, 1)} union all ${side(now, 0)}) both_sides`;
    from = `(select ${names}, sum(is_old) as was, sum(1 - is_old) as found from ${both} group by ${names}) grouped`;
    // A row that was there once and is there twice has been multiplied by a join.
    const kept = "case when was = 1 and found > 1 then 0 else least(was, found) end";
    sums = names.flatMap((name) => [
      `sum(${kept})`,
      `sum(case when ${name} is not null then was else 0 end)`,
      `sum(case when ${name} is not null then ${kept} else 0 end)`,
    ]);
    sums.unshift("sum(was)", `sum(${kept})`);
  }
  const [rows = 0, found = 0, ...rest] = await counts(warehouse, sums, from);
  const agreement: Agreement = { rows, share: rows > 0 ? found / rows : 1, filled: [] };
  for (const [index, column] of columns.entries()) {
    const [kept = 0, filled = 0, keptFilled = 0] = rest.slice(index * 3);
    if (filled > 0) agreement.filled.push(column);
    const share = Math.min(rows > 0 ? kept / rows : 1, filled > 0 ? keptFilled / filled : 1);
    if (share < agreement.share) Object.assign(agreement, { share, worstColumn: column });
  }
  return agreement;
}

export const countRows = async (warehouse: Warehouse, table: Relation): Promise<number> =>
  (await counts(warehouse, ["count(*)"], quoted(warehouse, table)))[0] ?? 0;

export interface Profile {
  rows: number;
  /** How many different ones, with null as one. */
  values: number;
  /** The rows that have the commonest value. */
  commonest: number;
  /** The rows in which it is not null, zero, false or empty. */
  filled: number;
}

export async function profileOf(warehouse: Warehouse, table: Relation, column: string): Promise<Profile> {
  const { quoteName, castToText } = warehouse.dialect;
  const [rows = 0, values = 0, commonest = 0, filled = 0] = await counts(
    warehouse,
    [
      "sum(n)",
      "count(*)",
      "max(n)",
      "sum(case when ltrim(lower(v), '0.') not in ('', 'false') then n else 0 end)",
    ],
    `(select ${castToText(`t.${quoteName(column)}`)} as v, count(*) as n from ${quoted(warehouse, table)} t group by 1) grouped`,
  );
  return { rows, values, commonest, filled };
}

/** The values that a cast would round, cut or respell. Old rows can't show them, since they had the old type. */
export async function countAltered(
  warehouse: Warehouse,
  table: Relation,
  { column, type, from }: Cast,
): Promise<number> {
  const { quoteName, castToText } = warehouse.dialect;
  const value = quoteName(column);
  const cast = `cast(${value} as ${type})`;
  // 12.5 is 12.50, and a date is its midnight.
  const bare = (sql: string): string => `rtrim(replace(lower(${castToText(sql)}), 't', ' '), '0.: z+')`;
  const isAltered = `cast(${cast} as ${typeInCast(from, warehouse.dialect)}) <> ${value} and ${bare(cast)} <> ${bare(value)}`;
  const [altered = 0] = await counts(warehouse, [countIf(isAltered)], quoted(warehouse, table));
  return altered;
}

/** For each of a source's columns: whether it holds the values of an old table's column. */
export async function holdValues(
  warehouse: Warehouse,
  old: { table: Relation; column: string },
  source: { table: Relation; columns: string[] },
): Promise<boolean[]> {
  const { quoteName, castToText } = warehouse.dialect;
  const value = castToText(`o.${quoteName(old.column)}`);
  const joins = source.columns.map((column, index) => {
    const values = `select distinct ${castToText(quoteName(column))} as v from ${quoted(warehouse, source.table)}`;
    return `left join (${values}) s${index} on s${index}.v = ${value}`;
  });
  const sums = [`count(${value})`, ...source.columns.map((_, index) => `count(s${index}.v)`)];
  const [filled = 0, ...held] = await counts(
    warehouse,
    sums,
    `${quoted(warehouse, old.table)} o ${joins.join(" ")}`,
  );
  return held.map((rows) => rows >= filled * MIN_SHARE);
}
