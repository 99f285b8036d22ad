import { join } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import pRetry from "p-retry";

export const WAREHOUSE_FILE = join(import.meta.dirname, "..", "warehouse.duckdb");

/**
 * Runs SQL and lets go of the file. DuckDB admits one writing process, so this waits its turn.
 * @param {string} sql
 * @param {{ values?: Record<string, string | number>, signal?: AbortSignal }} [options]
 */
export async function runSql(sql, { values, signal } = {}) {
  const instance = await pRetry(
    () => DuckDBInstance.create(WAREHOUSE_FILE, { autoinstall_known_extensions: "false" }),
    {
      shouldRetry: ({ error }) => error.message.includes("Could not set lock on file"),
      retries: 600,
      minTimeout: 100,
      maxTimeout: 500,
      signal,
    },
  );
  const connection = await instance.connect();
  try {
    await connection.run(sql, values);
  } finally {
    connection.closeSync();
    instance.closeSync();
  }
}
