// What the functions need to reach a Postgres target without its profile.
import type { CloudConfig } from "../../functions/config/cloud.ts";
import type { Profile } from "../../functions/dbt/profile.ts";
import { POSTGRES_FIELDS, POSTGRES_FILE_FIELDS } from "../../functions/warehouse/postgres/settings.ts";

/** A value that is one variable and nothing else. */
const ONE_VARIABLE =
  /^\{\{\s*env_var\(\s*(["'])(\w+)\1\s*(?:,[^()]*)?\)\s*(?:\|\s*(?:as_number|as_text|int|string)\s*)?\}\}$/;

/**
 * `written` is the target before rendering. Undefined when a function couldn't be sure to connect as dbt does: the
 * target names a file, or computes a field from a secret. The job then makes the queries.
 */
export function functionConnection(
  { type, connection, unrendered }: Profile,
  written: Record<string, unknown>,
  { secrets, env }: CloudConfig,
  dbtEnv: Record<string, string>,
): CloudConfig["warehouse"]["connection"] {
  if (type !== "postgres" || POSTGRES_FILE_FIELDS.some((field) => written[field])) return undefined;
  const secretNames = Object.keys(secrets);
  // libpq reads these by itself, and a function has only the plain ones of cloud.env.
  const isLibpqs = (name: string): boolean => /^PG(SSL\w+|PASSFILE|SERVICE\w*|OPTIONS)$/.test(name);
  if (Object.keys({ ...secrets, ...env, ...dbtEnv }).some(isLibpqs)) return undefined;
  const fields: NonNullable<CloudConfig["warehouse"]["connection"]> = {};
  for (const field of POSTGRES_FIELDS) {
    if (written[field] == null) continue;
    const text = String(written[field]);
    const variable = ONE_VARIABLE.exec(text)?.[2];
    const isComputed = /\{[{%]/.test(text) && variable === undefined;
    if (variable !== undefined && Object.hasOwn(dbtEnv, variable)) return undefined;
    if (variable !== undefined && secretNames.includes(variable)) fields[field] = { secret: variable };
    else if (isComputed || field in unrendered) return undefined;
    else fields[field] = String(connection[field]);
  }
  return fields.password || fields.pass ? fields : undefined;
}
