// Opens a DuckDB file for one piece of work and closes it again, since dbt cannot write while it is open.
import { existsSync } from "node:fs";
import type { DuckDBConnection } from "@duckdb/node-api";
import pLimit from "p-limit";
import pRetry from "p-retry";
import { messageOf } from "../../../functions/lib/errors.ts";
import { formatDuration } from "../../../functions/lib/text.ts";
import { WarehouseError } from "../../../functions/ports/warehouse.ts";
import { DUCKDB } from "../../../functions/warehouse/dialects.ts";
import type { WithDuckDbLock } from "./access.ts";

export interface Attachment {
  name: string;
  /** Absent for one that needs an extension or the network, which only dbt opens. */
  path?: string;
  readOnly?: boolean;
}

export interface DuckDbSettings {
  /** Absolute, or absent for a database in memory. */
  path?: string;
  /** The base of a relative path in SQL, as it is for dbt. */
  projectDir: string;
  attach?: Attachment[];
  /** The profile's `database`, when it names an attachment. */
  database?: string;
  schema?: string;
  timeZone?: string;
  /** How long to keep trying while another process holds the file. Default: a twentieth of the time limit. */
  lockWaitMs?: number;
  withLock?: WithDuckDbLock;
}

export interface Access {
  write?: boolean;
  timeLimitMs: number;
}

// The file lock belongs to the process: two openings here would not exclude each other, and the first
// to close would unlock both. So the queue is the process's too.
const oneAtATime = pLimit(1);

const { quoteName, quoteText } = DUCKDB;

export function withDuckDb<T>(
  settings: DuckDbSettings,
  access: Access,
  work: (connection: DuckDBConnection) => Promise<T>,
): Promise<T> {
  const { withLock = (open) => open() } = settings;
  return pRetry(() => oneAtATime(() => withLock(() => openFor(settings, access, work))), {
    retries: Number.POSITIVE_INFINITY,
    maxRetryTime: settings.lockWaitMs ?? access.timeLimitMs / 20,
    minTimeout: 50,
    maxTimeout: 250,
    randomize: true,
    shouldRetry: ({ error }) => error instanceof WarehouseError && error.fault === "busy",
  });
}

async function openFor<T>(
  settings: DuckDbSettings,
  access: Access,
  work: (connection: DuckDBConnection) => Promise<T>,
): Promise<T> {
  const { DuckDBInstance } = await import("@duckdb/node-api");
  // Before dbt's first build there is no file, yet a query can still read an attachment or a CSV file.
  const file = settings.path && existsSync(settings.path) ? settings.path : undefined;
  const instance = await DuckDBInstance.create(file ?? ":memory:", {
    access_mode: file && !access.write ? "READ_ONLY" : "READ_WRITE",
    autoinstall_known_extensions: "false",
    autoload_known_extensions: "false",
  }).catch((error: unknown) => {
    throw classify(error);
  });
  const connection = await instance.connect();
  let timedOut = false;
  const timer = setTimeout(() => {
    timedOut = true;
    connection.interrupt();
  }, access.timeLimitMs);
  let unattached = new Map<string, WarehouseError>();
  try {
    await connection.run(`SET file_search_path = ${quoteText(settings.projectDir)}`);
    await connection.run(`SET TimeZone = ${quoteText(settings.timeZone ?? "UTC")}`);
    unattached = await attachAll(connection, settings.attach ?? [], access);
    if (settings.attach?.some(({ name }) => name === settings.database)) {
      await connection.run(`USE ${quoteName(settings.database ?? "")}`);
    }
    return await work(connection);
  } catch (error) {
    if (timedOut) {
      throw new WarehouseError(
        "other",
        `DuckDB: stopped the query after ${formatDuration(access.timeLimitMs)}.`,
      );
    }
    const fault = classify(error);
    if (fault.fault !== "missing") throw fault;
    for (const [name, reason] of unattached) {
      if (reason.fault === "busy" || fault.message.toLowerCase().includes(`"${name.toLowerCase()}`))
        throw reason;
    }
    throw settings.path && !file ? notCreated(settings.path) : fault;
  } finally {
    clearTimeout(timer);
    connection.closeSync();
    instance.closeSync();
  }
}

/** Returns those that could not be attached. That matters only to a query that needs them. */
async function attachAll(
  connection: DuckDBConnection,
  attachments: Attachment[],
  access: Access,
): Promise<Map<string, WarehouseError>> {
  const unattached = new Map<string, WarehouseError>();
  for (const { name, path, readOnly } of attachments) {
    try {
      if (!path)
        throw new WarehouseError("other", `DuckDB: sunup attaches only local DuckDB files, not ${name}.`, {
          isPermanent: true,
        });
      if (!existsSync(path)) throw notCreated(path);
      const mode = access.write && !readOnly ? "READ_WRITE" : "READ_ONLY";
      await connection.run(`ATTACH ${quoteText(path)} AS ${quoteName(name)} (${mode})`);
    } catch (error) {
      unattached.set(name, classify(error));
    }
  }
  return unattached;
}

function notCreated(path: string): WarehouseError {
  return new WarehouseError("missing", `DuckDB: ${path} does not exist yet.`);
}

const MISSING =
  /^(Catalog|Binder) Error: (Table|View|Schema|Catalog)( with name)? (?!Function).* does not exist|^IO Error: No files found/;

function classify(error: unknown): WarehouseError {
  if (error instanceof WarehouseError) return error;
  const message = messageOf(error).replace(/^Failed to \w+ statements?: /, "");
  const locked = /^IO Error: .*(Could not set lock on file|used by another process)/s.test(message);
  const fault = locked ? "busy" : MISSING.test(message) ? "missing" : "other";
  const isPermanent =
    fault === "other" && /^(Parser|Binder|Catalog|Permission|Not implemented) Error/.test(message);
  const withoutEchoedSql = message.replace(/\s*\nLINE \d+:.*/s, "").replaceAll("\n", " ");
  return new WarehouseError(fault, `DuckDB: ${withoutEchoedSql}`, { cause: error, isPermanent });
}
