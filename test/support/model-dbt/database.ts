// Starting DuckDB costs ten times as much as attaching a file, so instances are kept and files come and go.
import { basename } from "node:path";
import { type DuckDBConnection, DuckDBInstance } from "@duckdb/node-api";

export const literal = (value: unknown): string =>
  value === null || value === undefined ? "null" : `'${String(value).replaceAll("'", "''")}'`;

export const databaseName = (path: string): string => basename(path).replace(/\.[^.]*$/, "");

export class Database {
  readonly #connection: DuckDBConnection;

  constructor(connection: DuckDBConnection) {
    this.#connection = connection;
  }

  /** The last statement's rows. Whole numbers are numbers, and dates and times are text. */
  async query(sql: string): Promise<Record<string, unknown>[]> {
    const plain = (value: unknown): unknown =>
      typeof value === "bigint" ? Number(value) : value && typeof value === "object" ? String(value) : value;
    return (await this.#connection.runAndReadAll(sql))
      .getRowObjects()
      .map((row) => Object.fromEntries(Object.entries(row).map(([name, value]) => [name, plain(value)])));
  }

  /** The count of rows that the last statement changed. */
  async run(sql: string): Promise<number> {
    return (await this.#connection.run(sql)).rowsChanged;
  }

  async transaction<T>(work: () => Promise<T>): Promise<T> {
    await this.run("begin");
    try {
      const result = await work();
      await this.run("commit");
      return result;
    } catch (error) {
      await this.run("rollback");
      throw error;
    }
  }
}

interface Opening {
  users: number;
  instance: Promise<DuckDBInstance>;
}

const idle: DuckDBInstance[] = [];
const open = new Map<string, Opening>();
const closing = new Map<string, Promise<void>>();

async function runOn(instance: DuckDBInstance, sql: string): Promise<void> {
  const connection = await instance.connect();
  await connection.run(sql).finally(() => connection.closeSync());
}

async function attach(path: string, inMemory: boolean): Promise<DuckDBInstance> {
  await closing.get(path);
  const instance =
    idle.pop() ??
    (await DuckDBInstance.create(":memory:", {
      threads: "1",
      autoinstall_known_extensions: "false",
      autoload_known_extensions: "false",
    }));
  // Small blocks make the checkpoint at each detach cheap.
  const file = inMemory ? "':memory:'" : literal(path);
  await runOn(instance, `attach ${file} as "${databaseName(path)}" (block_size 16384)`);
  return instance;
}

/**
 * Holds the file for as long as `work` runs. Calls that overlap share it, since two openings in one process
 * would not exclude each other. With `inMemory`, the path names a database that lasts for this call only.
 */
export async function withDatabase<T>(
  path: string,
  work: (database: Database) => Promise<T>,
  { inMemory = false } = {},
): Promise<T> {
  const opening = open.get(path) ?? { users: 0, instance: attach(path, inMemory) };
  open.set(path, opening);
  opening.users++;
  let connection: DuckDBConnection | undefined;
  try {
    connection = await (await opening.instance).connect();
    await connection.run(`use "${databaseName(path)}"; set TimeZone = 'UTC'`);
    return await work(new Database(connection));
  } finally {
    connection?.closeSync();
    if (--opening.users === 0) {
      open.delete(path);
      const detached = opening.instance.then(async (instance) => {
        await runOn(instance, `detach "${databaseName(path)}"`);
        idle.push(instance);
      });
      closing.set(path, detached);
      await detached.finally(() => closing.delete(path));
    }
  }
}
