export type Row = Record<string, unknown>;

export interface Query {
  /** May hold `@run_date`, a bound DATE on either warehouse. */
  sql: string;
  runDate?: string;
  /** Labels the query, such as `poll` or `cost-checks`. Polls are capped in bytes billed. */
  purpose: string;
}

/** `missing`: no such table, schema or database file yet. `busy`: another process holds the database. */
export type WarehouseFault = "missing" | "busy" | "other";

export class WarehouseError extends Error {
  constructor(
    readonly fault: WarehouseFault,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

export interface Warehouse {
  readonly dialect: "bigquery" | "duckdb";
  /** Quotes `schema.table` or `database.schema.table` for SQL. */
  table(name: string): string;
  column(name: string): string;
  /** Reads. Integers come back as numbers, dates and times as ISO 8601. Throws WarehouseError. */
  query(query: Query): Promise<Row[]>;
  /** Cancels the queries that a dead dbt left running, and returns how many. */
  cancelDbtQueries(dbtInvocationId: string): Promise<number>;
}
