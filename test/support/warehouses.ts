// Real warehouses for tests, each with a way to set up tables that doesn't go through the adapter.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import { DuckDbWarehouse } from "../../cli/local/duckdb/warehouse.ts";
import { BigQueryWarehouse } from "../../functions/gcp/bigquery/warehouse.ts";
import { clientOptions } from "../../functions/gcp/client-options.ts";
import type { Warehouse } from "../../functions/ports/warehouse.ts";
import { LOCATION, startBigQueryStandIn } from "../stand-ins/bigquery.ts";
import { startBigQuery } from "./emulators.ts";

/** Its database or project is `shop`. */
export interface TestWarehouse {
  warehouse: Warehouse;
  createSchema(name: string): Promise<void>;
  run(...statements: string[]): Promise<void>;
  stop(): Promise<void>;
}

export async function runOnDuckDb(path: string, sql: string) {
  const instance = await DuckDBInstance.create(path, { autoinstall_known_extensions: "false" });
  const connection = await instance.connect();
  try {
    await connection.run(sql);
  } finally {
    connection.closeSync();
    instance.closeSync();
  }
}

export async function startDuckDbWarehouse() {
  const projectDir = mkdtempSync(join(tmpdir(), "sunup-duckdb-"));
  const path = join(projectDir, "shop.duckdb");
  const run = (...statements) => runOnDuckDb(path, statements.join(";\n"));
  return {
    projectDir,
    path,
    warehouse: new DuckDbWarehouse({ path, projectDir }),
    createSchema: (name) => run(`CREATE SCHEMA "${name}"`),
    run,
    stop: async () => rmSync(projectDir, { recursive: true }),
  };
}

export function bigQueryAt(endpoint: string, settings = {}, client = {}) {
  return new BigQueryWarehouse({
    project: "shop",
    location: LOCATION,
    maxBytesPerPoll: 1_000_000_000,
    clientOptions: async () => ({
      ...(await clientOptions("bigquery", { project: "shop", endpoints: { bigquery: endpoint } })),
      ...client,
    }),
    ...settings,
  });
}

export async function startBigQueryWarehouse() {
  const emulator = await startBigQuery();
  const standIn = await startBigQueryStandIn(emulator.endpoint);
  const { BigQuery } = await import("@google-cloud/bigquery");
  const client = new BigQuery(
    await clientOptions("bigquery", { project: "shop", endpoints: { bigquery: emulator.endpoint } }),
  );
  return {
    standIn,
    warehouse: bigQueryAt(standIn.endpoint),
    async createSchema(name) {
      await client.createDataset(name, { location: LOCATION });
    },
    async run(...statements) {
      for (const query of statements) {
        await (await client.createQueryJob(query))[0].getQueryResults();
        const [, view, sql] = /^CREATE VIEW (\w+\.\w+) AS (.*)/is.exec(query) ?? [];
        if (view) standIn.viewSql[view] = sql;
      }
    },
    async stop() {
      await standIn.stop();
      await emulator.stop();
    },
  };
}
