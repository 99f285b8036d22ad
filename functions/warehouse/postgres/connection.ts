// One connection for one piece of work, so that nothing stays open between polls.
import { readFile } from "node:fs/promises";
import type { ConnectionOptions } from "node:tls";
import type { Client, QueryConfig } from "pg";
import { messageOf } from "../../lib/errors.ts";
import type { Row } from "../../ports/warehouse.ts";
import { postgresError } from "./errors.ts";
import type { PostgresSettings } from "./settings.ts";

export interface Statements {
  rows(sql: string, values?: unknown[]): Promise<Row[]>;
  /** Each row as a list of the server's own texts. */
  texts(sql: string): Promise<Row[]>;
  /** Returns how many rows it changed. */
  change(sql: string, values?: unknown[]): Promise<number>;
}

export interface TransactionOptions {
  write?: boolean;
  /** For each statement. */
  timeLimitMs: number;
  /** Without the target's `role`, which may not see or stop the login's own connections. */
  asLogin?: boolean;
}

/** The server stops a statement itself. This much later, the server is taken to be gone. */
const SILENCE_MARGIN_MS = 5000;
/** A drop that waits for a lock makes every reader of its table wait too. */
const WRITE_LOCK_WAIT_MS = 10_000;

const isoTimeOf = (text: string): string => {
  const withZone = /[+-]\d\d(:\d\d)?$/.test(text) ? text.replace(/([+-]\d\d)$/, "$1:00") : `${text}Z`;
  return new Date(withZone.replace(" ", "T")).toJSON() ?? text;
};

/** By type: bigint, numeric, date, timestamp, timestamptz and interval. */
const PARSERS: Record<number, (text: string) => unknown> = {
  20: Number,
  1700: Number,
  1082: String,
  1114: isoTimeOf,
  1184: isoTimeOf,
  1186: String,
};

async function tlsOptions({ sslMode, sslFiles }: PostgresSettings): Promise<ConnectionOptions> {
  const [ca, cert, key] = await Promise.all(
    [sslFiles.ca, sslFiles.cert, sslFiles.key].map((path) => (path ? readFile(path) : undefined)),
  );
  return {
    ...{ ca, cert, key },
    // Like libpq, verify in any mode once there is a root certificate.
    rejectUnauthorized: sslMode.startsWith("verify") || ca !== undefined,
    ...(sslMode !== "verify-full" && { checkServerIdentity: () => undefined }),
  };
}

async function connectWith(settings: PostgresSettings, tls: boolean, timeLimitMs: number): Promise<Client> {
  const { default: pg } = await import("pg");
  const { host, port, user, password, database } = settings;
  const client = new pg.Client({
    ...{ host, port, user, password, database },
    ssl: tls && { ...(await tlsOptions(settings)), host },
    application_name: "sunup",
    connectionTimeoutMillis: settings.connectTimeoutMs,
    query_timeout: timeLimitMs + SILENCE_MARGIN_MS,
    keepAlive: true,
    types: { getTypeParser: (type: number) => PARSERS[type] ?? pg.types.getTypeParser(type) },
  });
  // A lost connection also fails the statement under way, which reports it.
  client.on("error", () => undefined);
  await client.connect().catch(async (error: unknown) => {
    await client.end();
    throw error;
  });
  return client;
}

async function connect(settings: PostgresSettings, timeLimitMs: number): Promise<Client> {
  const mode = settings.host.startsWith("/") ? "disable" : settings.sslMode;
  const tls = mode !== "disable" && mode !== "allow";
  try {
    return await connectWith(settings, tls, timeLimitMs);
  } catch (error) {
    const isWrongWay =
      (error as { code?: string }).code === "28000" || /does not support SSL/.test(messageOf(error));
    if (!isWrongWay || (mode !== "prefer" && mode !== "allow")) throw error;
    return connectWith(settings, !tls, timeLimitMs);
  }
}

/** dbt writes the role into SQL as it stands, so one without quotes is folded to lower case. */
function roleName(role: string): string {
  return /^".*"$/s.test(role) ? role.slice(1, -1).replaceAll('""', '"') : role.toLowerCase();
}

/** Every setting is local to the transaction, so a connection pooler passes none on to another client. */
export async function inTransaction<T>(
  settings: PostgresSettings,
  { write, timeLimitMs, asLogin }: TransactionOptions,
  work: (statements: Statements) => Promise<T>,
): Promise<T> {
  const client = await connect(settings, timeLimitMs).catch((error: unknown) => {
    throw postgresError(error);
  });
  // The extended protocol takes one statement, so no text can end the transaction and carry on.
  const send = (
    text: string,
    values?: unknown[],
    more?: object,
  ): Promise<{ rows: Row[]; rowCount: number | null }> =>
    client.query({ text, values, queryMode: "extended", ...more } as QueryConfig).catch((error: unknown) => {
      throw postgresError(error);
    });
  const local = Object.entries({
    statement_timeout: String(timeLimitMs),
    lock_timeout: write ? String(WRITE_LOCK_WAIT_MS) : undefined,
    datestyle: "ISO",
    standard_conforming_strings: "on",
    search_path: settings.searchPath,
    role: settings.role && !asLogin ? roleName(settings.role) : undefined,
  }).filter(([, value]) => value !== undefined);
  try {
    await send(write ? "BEGIN" : "BEGIN READ ONLY");
    await send(
      "SELECT set_config(name, value, true) FROM unnest($1::text[], $2::text[]) AS s (name, value)",
      [local.map(([name]) => name), local.map(([, value]) => value)],
    );
    const result = await work({
      rows: async (sql, values) => (await send(sql, values)).rows,
      texts: async (sql) =>
        (await send(sql, [], { rowMode: "array", types: { getTypeParser: () => String } })).rows,
      change: async (sql, values) => (await send(sql, values)).rowCount ?? 0,
    });
    await send(write ? "COMMIT" : "ROLLBACK");
    return result;
  } finally {
    await client.end();
  }
}
