import type { Catalog, Query, Row, RunningQueries, Warehouse } from "../../ports/warehouse.ts";
import { POSTGRES } from "../dialects.ts";
import { bindRunDate, MAX_ROWS, parseTableName, requireOneRead, timeLimitMs, tooManyRows } from "../sql.ts";
import { PostgresCatalog } from "./catalog.ts";
import { inTransaction } from "./connection.ts";
import { definitions, findTables, varyingFunctions } from "./names.ts";
import { PostgresRunningQueries } from "./running-queries.ts";
import type { PostgresSettings } from "./settings.ts";
import { countRows, lookUp, tableVersions } from "./tables.ts";

const READ = { timeLimitMs: timeLimitMs({ purpose: "catalog" }) };

export class PostgresWarehouse implements Warehouse {
  readonly dialect = POSTGRES;
  readonly database: string;
  readonly catalog: Catalog;
  readonly runningQueries: RunningQueries;
  readonly columns: Warehouse["columns"] = {
    read: async (tables) => {
      const found = await inTransaction(this.settings, READ, (statements) => lookUp(statements, tables));
      return found.map((table, index) =>
        tables[index]?.database === this.database ? table?.columns : undefined,
      );
    },
  };
  readonly versions: Warehouse["versions"] = {
    read: (tables) =>
      inTransaction(this.settings, READ, (statements) => tableVersions(statements, this.database, tables)),
  };
  readonly names: Warehouse["names"] = {
    findTables: (names) => inTransaction(this.settings, READ, (statements) => findTables(statements, names)),
    varyingFunctions: (names) =>
      inTransaction(this.settings, READ, (statements) => varyingFunctions(statements, names)),
    definitions: () => inTransaction(this.settings, READ, definitions),
  };

  constructor(private readonly settings: PostgresSettings) {
    this.database = settings.database;
    this.catalog = new PostgresCatalog(settings);
    this.runningQueries = new PostgresRunningQueries(settings);
  }

  table(name: string): string {
    const parts = name.split(".");
    return (parts.length > 1 ? parts : [this.settings.schema, name]).map(POSTGRES.quoteName).join(".");
  }

  async query(query: Query): Promise<Row[]> {
    requireOneRead(query.sql, POSTGRES);
    const { sql, runDate } = bindRunDate(query, POSTGRES);
    return inTransaction(this.settings, { timeLimitMs: timeLimitMs(query) }, async ({ rows, texts }) => {
      // A cursor keeps an answer that is too large out of memory.
      await rows(`DECLARE answer NO SCROLL CURSOR FOR ${sql}`, runDate ? [runDate] : []);
      const found = await (query.exact ? texts : rows)(`FETCH ${MAX_ROWS + 1} FROM answer`);
      if (found.length > MAX_ROWS) throw tooManyRows();
      return found;
    });
  }

  rowCounts(names: string[]): Promise<Map<string, number>> {
    const relations = names.map((name) => parseTableName(name, this.settings));
    return inTransaction(this.settings, READ, async (statements) => {
      const tables = await lookUp(statements, relations);
      const counts = new Map<string, number>();
      for (const [index, name] of names.entries()) {
        const table = tables[index];
        if (table?.isStored && relations[index]?.database === this.database)
          counts.set(name, await countRows(statements, table));
      }
      return counts;
    });
  }
}
