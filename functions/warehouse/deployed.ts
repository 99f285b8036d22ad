// A warehouse other than BigQuery, as a function sees it. A function has neither dbt nor its profile.
import type { CloudConfig } from "../config/cloud.ts";
import type { Env } from "../lib/env.ts";
import { UsageError } from "../lib/errors.ts";
import type { Warehouse } from "../ports/warehouse.ts";
import { standardDialect } from "./dbt-show/dialect.ts";
import { postgresSettings } from "./postgres/settings.ts";
import { PostgresWarehouse } from "./postgres/warehouse.ts";

/** Each check starts the job, which is billed for at least a minute. */
export const MIN_JOB_POLL_MS = 300_000;

function onlyInJob(type: string): Warehouse {
  const dialect = standardDialect(type);
  const refuse = (): never => {
    throw new UsageError(
      `Only the deployed job can query this ${dialect.title} target. Use a dry run, or leave out --cloud.`,
    );
  };
  return {
    dialect,
    database: type,
    inJob: { minPollMs: MIN_JOB_POLL_MS, hasCatalog: type === "postgres" },
    table: refuse,
    query: async () => refuse(),
    rowCounts: async () => refuse(),
  };
}

export function warehouseWithoutDbt(type: string, { warehouse, target }: CloudConfig, env: Env): Warehouse {
  if (!warehouse.connection) return onlyInJob(type);
  const fields = Object.entries(warehouse.connection).map(([field, value]) => {
    if (typeof value === "string") return [field, value];
    if (env[value.secret] !== undefined) return [field, env[value.secret]];
    throw new UsageError(`The ${field} of the target ${target} is in $${value.secret}, which is not set.`);
  });
  const connection = Object.fromEntries(fields);
  const profile = { name: "cloud", target, type, profilesDir: ".", connection, unrendered: {} };
  return new PostgresWarehouse(postgresSettings(profile, env, "."));
}
