// dbt-postgres's connection settings, with libpq's defaults for what the target leaves out.
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { describeTarget, type Profile, profileText } from "../../dbt/profile.ts";
import type { Env } from "../../lib/env.ts";
import { UsageError } from "../../lib/errors.ts";

const SSL_MODES = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"] as const;

export interface PostgresSettings {
  host: string;
  port: number;
  user: string;
  password: string;
  database: string;
  schema: string;
  role?: string;
  searchPath?: string;
  connectTimeoutMs: number;
  sslMode: (typeof SSL_MODES)[number];
  /** Absolute paths. Without `ca`, a mode that verifies trusts Node's own authorities. */
  sslFiles: { ca?: string; cert?: string; key?: string };
  /** What dbt's own connections and queries are recognized by. */
  dbt: { applicationName: string; profile: string; target: string };
}

/** The target's fields that sunup reads, the files apart. */
export const POSTGRES_FIELDS = [
  ...["host", "port", "user", "password", "pass", "dbname", "database", "schema"],
  ...["role", "search_path", "sslmode", "connect_timeout", "application_name"],
];
export const POSTGRES_FILE_FIELDS = ["sslrootcert", "sslcert", "sslkey"];

export function postgresSettings(profile: Profile, env: Env, projectDir: string): PostgresSettings {
  const required = (...spellings: string[]): string => {
    const value = profileText(profile, ...spellings);
    if (value === undefined) throw new UsageError(`${describeTarget(profile)} has no ${spellings[0]}.`);
    return value;
  };
  const number = (field: string, text: string): number => {
    if (!/^\d{1,5}$/.test(text)) throw new UsageError(`${describeTarget(profile)}: ${field} is no number.`);
    return Number(text);
  };
  const file = (field: string, usual: string): string | undefined => {
    const given = profileText(profile, field) ?? env[`PG${field.toUpperCase()}`];
    if (given) return given === "system" ? undefined : resolve(projectDir, given);
    const path = env.HOME && join(env.HOME, ".postgresql", usual);
    return path && existsSync(path) ? path : undefined;
  };
  const trustsSystem = (profileText(profile, "sslrootcert") ?? env.PGSSLROOTCERT) === "system";
  const mode = profileText(profile, "sslmode") ?? env.PGSSLMODE ?? (trustsSystem ? "verify-full" : "prefer");
  const sslMode = SSL_MODES.find((known) => known === mode);
  if (!sslMode)
    throw new UsageError(`${describeTarget(profile)}: sslmode must be one of ${SSL_MODES.join(", ")}.`);
  return {
    host: required("host"),
    port: number("port", required("port")),
    user: required("user"),
    password: profileText(profile, "password", "pass") ?? env.PGPASSWORD ?? "",
    database: required("dbname", "database"),
    schema: required("schema"),
    role: profileText(profile, "role"),
    searchPath: profileText(profile, "search_path"),
    connectTimeoutMs:
      1000 * (number("connect_timeout", profileText(profile, "connect_timeout") ?? "10") || 60),
    sslMode,
    sslFiles: {
      ca: file("sslrootcert", "root.crt"),
      cert: file("sslcert", "postgresql.crt"),
      key: file("sslkey", "postgresql.key"),
    },
    dbt: {
      applicationName: profileText(profile, "application_name") ?? "dbt",
      profile: profile.name,
      target: profile.target,
    },
  };
}
