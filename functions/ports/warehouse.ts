export type Row = Record<string, unknown>;

export interface Query {
  /** May hold `@run_date`, a bound DATE on every warehouse. */
  sql: string;
  runDate?: string;
  /** Labels the query, such as `poll` or `cost-checks`. Polls are capped in bytes billed. */
  purpose: string;
  /** For comparing answers: no digit or column is lost, and the shape of rows and values is the adapter's own. */
  exact?: boolean;
  /** Shared by several queries. Where bytes are billed, one that would pass it is refused, and each takes its part. */
  budget?: { left(): number; spend(bytes: number): void };
}

/** `missing`: no such table, schema or database file yet. `busy`: another process holds the database, or a view the table. */
export type WarehouseFault = "missing" | "busy" | "other";

export class WarehouseError extends Error {
  /** Waiting can't put it right: a wrong password or column, say. */
  readonly isPermanent: boolean;

  constructor(
    readonly fault: WarehouseFault,
    message: string,
    options?: ErrorOptions & { isPermanent?: boolean },
  ) {
    super(message, options);
    this.isPermanent = options?.isPermanent ?? false;
  }
}

/** Names as the warehouse lists them, unquoted. They may hold any character. */
export interface Relation {
  database: string;
  schema: string;
  name: string;
}

export type SchemaRef = Omit<Relation, "name">;

export interface CatalogEntry extends Relation {
  /** `other` is what sunup never drops: a function, an external table, a table snapshot and so on. */
  kind: "table" | "view" | "materialized view" | "other";
}

/** A view, a function or a macro, with its SQL. */
export interface Definition extends Relation {
  sql: string;
}

/** dbt's own queries count for a shorter time, since it read each former model until that was removed. */
export interface ReadWindow {
  byDbtMs: number;
  byOthersMs: number;
}

export interface TableDetails {
  columns: { name: string; type: string }[];
  /** When it was last created or written. Undefined where the warehouse doesn't know, as DuckDB never does. */
  changedAtMs?: number;
  /** In place of that time: a digest that changes when the rows or the definition do. */
  fingerprint?: string;
}

/** What proves that a base table has not changed. `rows` is given only where it is exact. */
export type TableVersion =
  | {
      state: "known";
      version: string;
      rows?: number;
      changedAtMs?: number;
      /** Why its readers can get other rows under the same version, which then proves only that no rows were added. */
      changesUnwritten?: string;
      /** Those that its columns name. They change how the same rows compare and sort. */
      collations?: string;
      /** Differs after any write, also one that put the same rows back. Only where `version` would not. */
      writes?: string;
    }
  | { state: "absent" }
  /** A view, an external, wildcard or remote table, or one that can't be told now. It is never unchanged. */
  | { state: "unknown"; reason: string; rows?: number };

export interface FoundTable extends Relation {
  /** Only for a view. */
  viewSql?: string;
}

/** What the names in a piece of SQL stand for. */
export interface Names {
  /** For each name, given as its parts: every relation that it may mean. */
  findTables(names: string[][]): Promise<FoundTable[][]>;
  /** Those not known to give the same answer to the same arguments. A name is in lower case, with any schema. */
  varyingFunctions(names: string[]): Promise<string[]>;
  /** What any SQL can depend on without naming a table or a function: types, operators, the time zone. One text each. */
  definitions?(): Promise<string[]>;
}

export interface RunningQuery {
  /** One line for a person: which query or process, and whose. */
  description: string;
  dbtInvocationId?: string;
}

export interface TransferRun {
  name: string;
  /** PENDING, RUNNING, SUCCEEDED, FAILED or CANCELLED. */
  state: string;
  /** The time that the data is for, in ISO 8601. */
  runTime: string;
  updateTime?: string;
  error?: string;
}

export interface BillingQuery {
  fromMs: number;
  toMs: number;
  /** The dbt invocations whose queries are broken down by node. */
  dbtInvocationIds: string[];
}

/** The queries that share these first three fields, summed. */
export interface BilledJobs {
  user: string;
  /** Whether one of the given dbt invocations started them. */
  ofInvocations: boolean;
  /** The unique id in dbt's query comment, or else its `node_id` label. Null for hooks and the like. */
  node: string | null;
  jobs: number;
  bytesBilled: number;
  slotMs: number;
}

/** All that differs between the warehouses' SQL. */
export interface Dialect {
  /** dbt's adapter type. */
  name: string;
  /** The name in messages. */
  title: string;
  quoteName(name: string): string;
  quoteText(text: string): string;
  castToText(sql: string): string;
  /**
   * The condition that a column of dates, times or their text is on the run date. A moment, which has an offset, is
   * judged in `zone`, and any other value as it is written.
   */
  isOnRunDate(column: string, runDate: string, zone: string): string;
  /** One row with `row_count` and a digest of the table's rows. Only where a table's version is no such digest. */
  rowsDigestQuery?(table: string): string;
  /** What `@run_date` becomes. */
  runDateParameter: string;
  caseSensitiveSchemas: boolean;
  /** A condition gives 1 or 0. */
  lacksBooleans?: boolean;
  /** Columns that can be selected but aren't listed, in upper case. */
  pseudoColumns: string[];
  // The rest is for the lexer, which needs sticky patterns. A string that is never closed runs to the end.
  lineComment: RegExp;
  commentsNest: boolean;
  stringLiteral: RegExp;
  identifier: RegExp;
  splitIdentifier(identifier: string): string[];
}

export interface Catalog {
  listSchemas(database: string): Promise<string[]>;
  /** All that the schema holds, functions included. */
  listContents(schema: SchemaRef): Promise<CatalogEntry[]>;
  describeTable(table: Relation): Promise<TableDetails>;
  /** All that these databases define by SQL, in every schema. It may cover other databases too. */
  listDefinitions(databases: string[]): Promise<Definition[]>;
  /** The names of the schema's tables that any query has read since then. A name may end in a wildcard. */
  readSince?(schema: SchemaRef, since: ReadWindow): Promise<string[]>;
  schemaChangedAtMs?(schema: SchemaRef): Promise<number | undefined>;
  /** Runs one DML statement, which is atomic, and returns how many rows it changed. */
  change(statement: Query): Promise<number>;
  /** Never cascades. Does nothing to one that is already gone. */
  dropTable(table: CatalogEntry): Promise<void>;
  /** Fails unless the schema is empty. Does nothing to one that is already gone. */
  dropSchema(schema: SchemaRef): Promise<void>;
}

/** What one dbt invocation may have left running, for a warehouse whose queries don't carry its id. */
export interface UnfinishedWork {
  nodes: string[];
  fromMs: number;
  toMs: number;
}

export interface RunningQueries {
  /** dbt's unfinished queries, whoever started them. For a local file: the process that is writing to it. */
  list(): Promise<RunningQuery[]>;
  /** Cancels the queries that a killed dbt left running, and returns how many. */
  cancel(dbtInvocationId: string, unfinished?: UnfinishedWork): Promise<number>;
}

/** Every method that reaches the warehouse throws WarehouseError, and none reports a failure as empty. */
export interface Warehouse {
  readonly dialect: Dialect;
  /** The project or database that a name without one belongs to. */
  readonly database: string;
  /** The database is a file, which dbt creates, and locks while it runs. */
  readonly isLocalFile?: boolean;
  /** Set when a run's queries need the job: the least time between two checks, and whether the job has `catalog`. */
  readonly inJob?: { minPollMs: number; hasCatalog: boolean };
  /** Quotes `schema.table` or `database.schema.table` for SQL. */
  table(name: string): string;
  /** Reads. Integers come back as numbers, dates and times as ISO 8601. */
  query(query: Query): Promise<Row[]>;
  /** By the names given, as for `table`. Leaves out a view, which would have to be run, and a missing table. */
  rowCounts(tables: string[]): Promise<Map<string, number>>;

  /** Where each query costs a start of dbt: a digest of each one's rows, or null for no value, from few starts. */
  digestQueries?(queries: Query[]): Promise<(string | null | Error)[]>;

  readonly catalog?: Catalog;
  /** From the catalog alone, in the same order. Undefined for a table that it doesn't list. */
  readonly columns?: { read(tables: Relation[]): Promise<(TableDetails["columns"] | undefined)[]> };
  readonly runningQueries?: RunningQueries;
  /** One for each table, in the same order. */
  readonly versions?: { read(tables: Relation[]): Promise<TableVersion[]> };
  readonly names?: Names;
  /** The finished queries that were created in a span of time. */
  readonly billing?: { jobs(query: BillingQuery): Promise<BilledJobs[]> };
  /** A BigQuery Data Transfer's runs, in no order. */
  readonly transfers?: { runs(transferConfig: string): Promise<TransferRun[]> };
}

const NEEDS = {
  catalog: "This step needs a warehouse whose tables sunup can list and change",
  transfers: "A transfer check needs BigQuery",
};

export function requirePart<P extends keyof typeof NEEDS>(
  warehouse: Warehouse,
  name: P,
): NonNullable<Warehouse[P]> {
  const part = warehouse[name];
  if (part) return part;
  const message = `${NEEDS[name]}, but the dbt target is ${warehouse.dialect.title}.`;
  throw new WarehouseError("other", message, { isPermanent: true });
}

/** The answer of a readiness check. */
export interface Probe {
  /** `unknown` is a check that couldn't be evaluated. It is never ready. */
  state: "ready" | "not-ready" | "unknown";
  /** What was found, or what is missing. */
  detail: string;
  /** Only from a check that counts keys. */
  counts?: { landed: number; promised: number };
  /** Asking again is pointless, so the wait fails now. */
  final?: boolean;
}
