import {
  type Catalog,
  type CatalogEntry,
  type Definition,
  type Query,
  type Relation,
  type SchemaRef,
  type TableDetails,
  WarehouseError,
} from "../../ports/warehouse.ts";
import { POSTGRES } from "../dialects.ts";
import { bindRunDate, timeLimitMs } from "../sql.ts";
import { inTransaction, type Statements } from "./connection.ts";
import type { PostgresSettings } from "./settings.ts";
import { digestOf, digestRows, lookUp, MAX_SCANNED_ROWS, pathOf } from "./tables.ts";

const IS_USERS_SCHEMA = "n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'";
const dependsAs = (types: string): string =>
  `EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype IN (${types}))`;

// Dropping a partition, or its parent, would take rows from another table. A column's own sequence goes with its table.
const CONTENTS = `
  SELECT c.relname AS name, CASE
      WHEN ${dependsAs("'e'")} OR EXISTS (SELECT FROM pg_inherits WHERE c.oid IN (inhrelid, inhparent)) THEN 'other'
      WHEN c.relkind = 'r' THEN 'table' WHEN c.relkind = 'v' THEN 'view' WHEN c.relkind = 'm' THEN 'materialized view'
      ELSE 'other' END AS kind
    FROM pg_class c
    WHERE c.relnamespace = $1 AND c.relkind NOT IN ('i', 'I') AND NOT (c.relkind = 'S' AND ${dependsAs("'a', 'i'")})
  UNION SELECT proname, 'other' FROM pg_proc WHERE pronamespace = $1
  UNION SELECT typname, 'other' FROM pg_type WHERE typnamespace = $1 AND typtype IN ('d', 'e', 'r')
  ORDER BY name`;

const DEFINITIONS = `
  SELECT current_database() AS database, n.nspname AS schema, c.relname AS name, pg_get_viewdef(c.oid) AS sql
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.relkind IN ('v', 'm') AND ${IS_USERS_SCHEMA}
  UNION ALL SELECT current_database(), n.nspname, p.proname, coalesce(nullif(p.prosrc, ''), pg_get_functiondef(p.oid))
    FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace JOIN pg_language l ON l.oid = p.prolang
    WHERE l.lanname NOT IN ('c', 'internal') AND ${IS_USERS_SCHEMA}`;

const DROPPED_AS = { table: "TABLE", view: "VIEW", "materialized view": "MATERIALIZED VIEW" };

export class PostgresCatalog implements Catalog {
  constructor(private readonly settings: PostgresSettings) {}

  listSchemas(database: string): Promise<string[]> {
    return this.inDatabase(database, false, async ({ rows }) => {
      const found = await rows(`SELECT nspname FROM pg_namespace n WHERE ${IS_USERS_SCHEMA} ORDER BY 1`);
      return found.map(({ nspname }) => String(nspname));
    });
  }

  listContents({ database, schema }: SchemaRef): Promise<CatalogEntry[]> {
    return this.inDatabase(database, false, async ({ rows }) => {
      const [found] = await rows("SELECT oid FROM pg_namespace WHERE nspname = $1", [schema]);
      if (!found) throw new WarehouseError("missing", `PostgreSQL: there is no schema "${schema}".`);
      return (await rows(CONTENTS, [found.oid])).map((row) => ({ database, schema, ...row }) as CatalogEntry);
    });
  }

  describeTable(relation: Relation): Promise<TableDetails> {
    return this.inDatabase(relation.database, false, async (statements) => {
      const [table] = await lookUp(statements, [relation]);
      if (!table) throw new WarehouseError("missing", `PostgreSQL: there is no table ${pathOf(relation)}.`);
      const { columns, definition, isStored, estimatedRows } = table;
      if (!isStored) return { columns, fingerprint: digestOf([columns, definition]) };
      const [access] = await statements.rows("SELECT has_table_privilege($1, 'SELECT') AS reads", [
        table.path,
      ]);
      // Without a fingerprint its age is unknown, so clean-up keeps it.
      if (!access?.reads || estimatedRows > MAX_SCANNED_ROWS) return { columns };
      return { columns, fingerprint: (await digestRows(statements, table)).version };
    });
  }

  listDefinitions(): Promise<Definition[]> {
    return this.inDatabase(this.settings.database, false, async ({ rows }) => {
      // A view's SQL leaves out the schema of a table that is on the search path.
      await rows("SELECT set_config('search_path', '', true)");
      return (await rows(DEFINITIONS)) as unknown as Definition[];
    });
  }

  change(statement: Query): Promise<number> {
    const { sql, runDate } = bindRunDate(statement, POSTGRES);
    return this.inDatabase(this.settings.database, true, ({ change }) =>
      change(sql, runDate ? [runDate] : []),
    );
  }

  async dropTable(table: CatalogEntry): Promise<void> {
    if (table.kind === "other") throw new WarehouseError("other", `sunup never drops ${pathOf(table)}.`);
    const sql = `DROP ${DROPPED_AS[table.kind]} IF EXISTS ${pathOf(table)} RESTRICT`;
    await this.inDatabase(table.database, true, ({ change }) => change(sql)).catch(
      (error: WarehouseError) => {
        const hasDependents = Object(error.cause).code === "2BP01";
        throw hasDependents ? new WarehouseError("busy", error.message, { cause: error.cause }) : error;
      },
    );
  }

  async dropSchema({ database, schema }: SchemaRef): Promise<void> {
    const sql = `DROP SCHEMA IF EXISTS ${pathOf({ database, schema })} RESTRICT`;
    await this.inDatabase(database, true, ({ change }) => change(sql));
  }

  /** A connection reaches one database, where a name that was meant for another could be a different table. */
  private async inDatabase<T>(
    database: string,
    write: boolean,
    work: (statements: Statements) => Promise<T>,
  ): Promise<T> {
    if (database !== this.settings.database) {
      const message = `PostgreSQL: the target's database is ${this.settings.database}, and it can't reach ${database}.`;
      throw new WarehouseError("other", message, { isPermanent: true });
    }
    return inTransaction(this.settings, { write, timeLimitMs: timeLimitMs({ purpose: "catalog" }) }, work);
  }
}
