import { existsSync } from "node:fs";
import { basename } from "node:path";
import type { DuckDBConnection, DuckDBValue, DuckDBValueConverter } from "@duckdb/node-api";
import {
  type Catalog,
  type CatalogEntry,
  type Definition,
  type Query,
  type Relation,
  type Row,
  type RunningQuery,
  type SchemaRef,
  type TableDetails,
  type TableVersion,
  type Warehouse,
  WarehouseError,
} from "../../../functions/ports/warehouse.ts";
import { DUCKDB } from "../../../functions/warehouse/dialects.ts";
import {
  bindRunDate,
  MAX_ROWS,
  parseTableName,
  requireOneRead,
  timeLimitMs,
  tooManyRows,
} from "../../../functions/warehouse/sql.ts";
import { readColumns } from "./columns.ts";
import { type DuckDbSettings, withDuckDb } from "./file.ts";
import { definitions, findTables, varyingFunctions } from "./names.ts";
import { digestOf, type RunSql, readDigests, tableDigest } from "./versions.ts";

const READ = { timeLimitMs: timeLimitMs({ purpose: "catalog" }) };
const WRITE = { ...READ, write: true };

const IN_SCHEMA = "lower(database_name) = lower($1) AND lower(schema_name) = lower($2)";
const TABLES = "SELECT database_name, schema_name, table_name FROM duckdb_tables()";
const CONTENTS = `
  SELECT database_name AS "database", schema_name AS "schema", name, kind FROM (
    SELECT database_name, schema_name, table_name AS name, 'table' AS kind FROM duckdb_tables()
    UNION SELECT database_name, schema_name, view_name, 'view' FROM duckdb_views() WHERE NOT internal
    UNION SELECT database_name, schema_name, function_name, 'other' FROM duckdb_functions() WHERE NOT internal
    UNION SELECT database_name, schema_name, sequence_name, 'other' FROM duckdb_sequences()
    UNION SELECT database_name, schema_name, type_name, 'other' FROM duckdb_types() WHERE NOT internal
  ) WHERE ${IN_SCHEMA} ORDER BY name`;

const DEFINITIONS = `
  SELECT database_name AS "database", schema_name AS "schema", view_name AS name, sql FROM duckdb_views() WHERE NOT internal
  UNION ALL SELECT database_name, schema_name, function_name, macro_definition FROM duckdb_functions()
  WHERE NOT internal AND macro_definition IS NOT NULL`;

/** The name that DuckDB gives a file's database. */
export function databaseNameOf(path: string | undefined): string {
  return path ? basename(path).replace(/^\.+/, "").replace(/\..*/, "") : "memory";
}

export class DuckDbWarehouse implements Warehouse, Catalog {
  readonly dialect = DUCKDB;
  readonly database: string;
  readonly isLocalFile = true;
  readonly catalog: Catalog = this;
  // DuckDB runs inside dbt's process, so its queries end with it.
  readonly runningQueries: Warehouse["runningQueries"] = {
    list: () => this.writers(),
    cancel: async () => 0,
  };
  readonly versions: Warehouse["versions"] = { read: (tables) => this.readVersions(tables) };
  readonly columns: Warehouse["columns"] = {
    read: (tables) => this.reading((ask) => readColumns(ask, tables)),
  };
  readonly names: Warehouse["names"] = {
    findTables: (names) => this.reading((ask) => findTables(ask, names)),
    varyingFunctions: (names) => this.reading((ask) => varyingFunctions(ask, names)),
    definitions: () => this.reading(definitions),
  };

  constructor(private readonly settings: DuckDbSettings) {
    this.database = settings.database ?? databaseNameOf(settings.path);
  }

  table(name: string): string {
    const parts = name.split(".");
    if (parts.length > 1) return quotePath(...parts);
    return quotePath(this.database, this.settings.schema ?? "main", name);
  }

  async query(query: Query): Promise<Row[]> {
    requireOneRead(query.sql, this.dialect);
    return this.run(query, false);
  }

  async change(statement: Query): Promise<number> {
    const [result] = await this.run(statement, true);
    return Number(result?.Count ?? 0);
  }

  private async writers(): Promise<RunningQuery[]> {
    try {
      await withDuckDb({ ...this.settings, lockWaitMs: 0 }, READ, async () => {});
      return [];
    } catch (error) {
      if (!(error instanceof WarehouseError) || error.fault !== "busy") throw error;
      const holder = /held in (.*?\(PID \d+\))/.exec(error.message)?.[1] ?? "Another process";
      return [{ description: `${holder} has ${this.settings.path} open for writing` }];
    }
  }

  rowCounts(tables: string[]): Promise<Map<string, number>> {
    const defaults = { database: this.database, schema: this.settings.schema ?? "main" };
    return withDuckDb(this.settings, READ, async (connection) => {
      const listed = await rowsOf(connection, TABLES);
      const existing = new Set(listed.map((row) => Object.values(row).join(".").toLowerCase()));
      const counts = new Map<string, number>();
      for (const table of tables) {
        const { database, schema, name } = parseTableName(table, defaults);
        if (!existing.has(`${database}.${schema}.${name}`.toLowerCase())) continue;
        const sql = `SELECT count(*) AS n FROM ${quotePath(database, schema, name)}`;
        const [row] = await rowsOf(connection, sql);
        counts.set(table, Number(row?.n));
      }
      return counts;
    });
  }

  private reading<T>(work: (ask: RunSql) => Promise<T>): Promise<T> {
    return withDuckDb(this.settings, READ, (connection) => work((sql) => rowsOf(connection, sql)));
  }

  private async readVersions(tables: Relation[]): Promise<TableVersion[]> {
    const versions = await this.reading((ask) => readDigests(ask, tables));
    const { path } = this.settings;
    if (!path || existsSync(path)) return versions;
    // dbt has yet to create the file.
    const own = databaseNameOf(path).toLowerCase();
    return versions.map((version, index) =>
      tables[index]?.database.toLowerCase() === own ? { state: "absent" } : version,
    );
  }

  listSchemas(database: string): Promise<string[]> {
    return withDuckDb(this.settings, READ, async (connection) => {
      const sql =
        "SELECT schema_name FROM duckdb_schemas() WHERE lower(database_name) = lower($1) ORDER BY 1";
      const rows = await rowsOf(connection, sql, [database]);
      // Every database has `main`.
      if (rows.length === 0)
        throw new WarehouseError("missing", `DuckDB: there is no database "${database}".`);
      return rows.map((row) => String(row.schema_name));
    });
  }

  listContents({ database, schema }: SchemaRef): Promise<CatalogEntry[]> {
    return withDuckDb(this.settings, READ, async (connection) => {
      const found = await rowsOf(connection, `FROM duckdb_schemas() WHERE ${IN_SCHEMA}`, [database, schema]);
      if (found.length === 0) {
        throw new WarehouseError("missing", `DuckDB: there is no schema "${database}.${schema}".`);
      }
      return (await rowsOf(connection, CONTENTS, [database, schema])) as unknown as CatalogEntry[];
    });
  }

  listDefinitions(): Promise<Definition[]> {
    return withDuckDb(
      this.settings,
      READ,
      async (connection) => (await rowsOf(connection, DEFINITIONS)) as unknown as Definition[],
    );
  }

  describeTable({ database, schema, name }: Relation): Promise<TableDetails> {
    return withDuckDb(this.settings, READ, async (connection) => {
      const sql = `SELECT column_name AS name, data_type AS type FROM duckdb_columns()
        WHERE ${IN_SCHEMA} AND lower(table_name) = lower($3) ORDER BY column_index`;
      const columns = await rowsOf(connection, sql, [database, schema, name]);
      if (columns.length === 0) {
        throw new WarehouseError("missing", `DuckDB: there is no table "${database}.${schema}.${name}".`);
      }
      const [view] = await rowsOf(
        connection,
        `SELECT sql FROM duckdb_views() WHERE ${IN_SCHEMA} AND lower(view_name) = lower($3)`,
        [database, schema, name],
      );
      const described = columns as TableDetails["columns"];
      const fingerprint = view
        ? digestOf([columns, view])
        : await tableDigest((sql) => rowsOf(connection, sql), { database, schema, name }, described);
      return { columns: described, fingerprint };
    });
  }

  async dropTable({ database, schema, name, kind }: CatalogEntry): Promise<void> {
    await this.drop(`${kind === "view" ? "VIEW" : "TABLE"} IF EXISTS ${quotePath(database, schema, name)}`);
  }

  async dropSchema({ database, schema }: SchemaRef): Promise<void> {
    await this.drop(`SCHEMA IF EXISTS ${quotePath(database, schema)}`);
  }

  private async drop(what: string): Promise<void> {
    await withDuckDb(this.settings, WRITE, (connection) => connection.run(`DROP ${what}`));
  }

  private async run(query: Query, write: boolean): Promise<Row[]> {
    const { sql, runDate } = bindRunDate(query, this.dialect);
    return withDuckDb(this.settings, { write, timeLimitMs: timeLimitMs(query) }, (connection) =>
      rowsOf(connection, sql, runDate ? [runDate] : undefined, query.exact),
    );
  }
}

function quotePath(...parts: string[]): string {
  return parts.map(DUCKDB.quoteName).join(".");
}

async function rowsOf(
  connection: DuckDBConnection,
  sql: string,
  values?: DuckDBValue[],
  exact = false,
): Promise<Row[]> {
  const { DuckDBTypeId, JSDuckDBValueConverter } = await import("@duckdb/node-api");
  const toPlain: DuckDBValueConverter<unknown> = (value, type, nested) => {
    if (value === null) return null;
    if (exact || type.typeId === DuckDBTypeId.DATE || type.typeId === DuckDBTypeId.TIME) return String(value);
    const converted = (JSDuckDBValueConverter as DuckDBValueConverter<unknown>)(value, type, nested);
    if (converted instanceof Date) return converted.toJSON();
    return typeof converted === "bigint" ? Number(converted) : converted;
  };
  const reader = await connection.streamAndReadUntil(sql, MAX_ROWS + 1, values);
  if (reader.currentRowCount > MAX_ROWS) throw tooManyRows();
  return reader.convertRowObjects(toPlain);
}
