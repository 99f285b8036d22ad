// The statements that dbt-duckdb's materializations come to.
import { DateTime } from "luxon";
import { NotModelledError, type ParsedArguments } from "./arguments.ts";
import { type BatchWindow, inBatch } from "./compile.ts";
import { type Database, literal } from "./database.ts";
import { type Json, listOf } from "./manifest-shapes.ts";

export interface Materialization {
  node: Json;
  sql: string;
  /** What stands under the node's name now. */
  existing?: "table" | "view";
  isIncremental: boolean;
  batch?: BatchWindow;
  nowMs: number;
}

export const kindOf = ({ config }: Json): "table" | "view" =>
  config.materialized === "view" ? "view" : "table";

const sameKey = ({ config }: Json): string =>
  listOf(config.unique_key)
    .map((key) => `old.${key} = incoming.${key}`)
    .join(" and ");

async function columnNames(database: Database, relation: string): Promise<string[]> {
  return (await database.query(`describe ${relation}`)).map(({ column_name }) => `"${column_name}"`);
}

async function addRows(database: Database, { node, sql, batch }: Materialization): Promise<number> {
  const { relation_name: table, config } = node;
  if (config.on_schema_change !== "ignore")
    throw new NotModelledError("The model of dbt has no on_schema_change.");
  const columns = (await columnNames(database, table)).join(", ");
  const window = batch ? inBatch(config.event_time, batch) : "true";
  const isKeyed = config.unique_key && config.incremental_strategy !== "append";
  const replaced = batch ? window : isKeyed && `exists (select 1 from incoming where ${sameKey(node)})`;
  return database.run(`create or replace temp table incoming as (\n${sql}\n);
    ${replaced ? `delete from ${table} as old where ${replaced};` : ""}
    insert into ${table} (${columns}) select ${columns} from incoming where ${window}`);
}

async function snapshot(
  database: Database,
  { node, sql, existing, nowMs }: Materialization,
): Promise<number> {
  const { relation_name: table, config } = node;
  const byTime = config.strategy === "timestamp";
  const time = byTime
    ? `incoming.${config.updated_at}`
    : `${literal(new Date(nowMs).toISOString())}::timestamp`;
  const versions = `select *, md5(concat_ws('|', ${listOf(config.unique_key)}, ${time})) as dbt_scd_id,
    ${time} as dbt_updated_at, ${time} as dbt_valid_from, nullif(${time}, ${time}) as dbt_valid_to from incoming`;
  await database.run(`create or replace temp table incoming as (\n${sql}\n)`);
  if (!existing) return database.run(`create table ${table} as ${versions}`);
  const checked =
    config.check_cols === "all" ? await columnNames(database, "incoming") : listOf(config.check_cols);
  const differs = byTime
    ? `old.dbt_valid_from < ${time}`
    : checked.map((column) => `old.${column} is distinct from incoming.${column}`).join(" or ");
  const current = `${sameKey(node)} and old.dbt_valid_to is null`;
  return database.run(`update ${table} as old set dbt_valid_to = ${time} from incoming where ${current} and (${differs});
    insert into ${table} by name ${versions} where not exists (select 1 from ${table} as old where ${current})`);
}

/** Gives the count of rows written. */
export async function materialize(database: Database, work: Materialization): Promise<number> {
  const { node, sql, existing } = work;
  const { materialized } = node.config;
  if (materialized === "snapshot") return snapshot(database, work);
  if (!["view", "table", "seed", "incremental"].includes(materialized))
    throw new NotModelledError(`The model of dbt has no materialization ${materialized}.`);
  if (work.isIncremental) return addRows(database, work);
  const drop = existing && existing !== kindOf(node) ? `drop ${existing} ${node.relation_name};` : "";
  return database.run(`${drop} create or replace ${kindOf(node)} ${node.relation_name} as (\n${sql}\n)`);
}

export function seedQuery(path: string): string {
  const types = "['boolean', 'integer', 'double', 'date', 'timestamp', 'varchar']";
  return `select * from read_csv(${literal(path)}, header = true, delim = ',', auto_type_candidates = ${types}, buffer_size = 262144)`;
}

/** Lookback counts from the clock, whatever date the run is for. */
export function batchesOf(
  { config }: Json,
  args: ParsedArguments,
  isIncremental: boolean,
  nowMs: number,
): BatchWindow[] {
  const size = config.batch_size;
  const timeOf = (text: string): DateTime => DateTime.fromISO(text.replace(" ", "T"), { zone: "utc" });
  const last = timeOf(args.event_time_end ?? new Date(nowMs).toISOString());
  const end = +last.startOf(size) === +last ? last : last.startOf(size).plus({ [size]: 1 });
  const ownStart = isIncremental ? end.minus({ [size]: config.lookback + 1 }) : timeOf(config.begin);
  let start = (args.event_time_start ? timeOf(args.event_time_start) : ownStart).startOf(size);
  const batches: BatchWindow[] = [];
  do {
    const next = start.plus({ [size]: 1 });
    batches.push([+start, Math.min(+next, +end)]);
    start = next;
  } while (start < end);
  return batches;
}
