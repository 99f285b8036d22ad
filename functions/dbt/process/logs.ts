// dbt's output, kept as numbered chunks because an object in Cloud Storage can't be appended to.

import { messageOf } from "../../lib/errors.ts";
import type { Log } from "../../ports/log.ts";
import type { Store } from "../../ports/store.ts";
import type { DbtEvent } from "../stream.ts";

export interface LogLine {
  time: string;
  level: DbtEvent["level"];
  message: string;
  node?: string;
}

const CHUNK_LENGTH = 1024 * 1024;
export const MAX_LOG_MESSAGE_LENGTH = 64 * 1024;

/** The `v1` is the format's version. */
const chunksPrefix = (folder: string): string => `${folder}log.v1/`;
/** In a chunk's name, so that a listing tells whether a log has any warning or error. */
const WARNINGS_MARK = ".warnings";

export async function hasWarnings(store: Store, folder: string): Promise<boolean> {
  return (await store.list(chunksPrefix(folder))).some((key) => key.endsWith(`${WARNINGS_MARK}.jsonl`));
}

export class LogWriter {
  readonly #store: Store;
  readonly #folder: string;
  readonly #log: Log;
  #buffer = "";
  #mark = "";
  #chunks = 0;
  #writes: Promise<void> = Promise.resolve();

  constructor(store: Store, folder: string, log: Log) {
    this.#store = store;
    this.#folder = folder;
    this.#log = log;
  }

  /** Returns a promise when the caller should wait for the store to catch up. */
  add(line: LogLine): Promise<void> | undefined {
    this.#buffer += `${JSON.stringify(line)}\n`;
    if (line.level === "warn" || line.level === "error") this.#mark = WARNINGS_MARK;
    return this.#buffer.length >= CHUNK_LENGTH ? this.flush() : undefined;
  }

  /** Never rejects: a lost chunk must not hide dbt's own result. */
  flush(): Promise<void> {
    const text = this.#buffer;
    if (text === "") return this.#writes;
    this.#buffer = "";
    const key = `${chunksPrefix(this.#folder)}${String(++this.#chunks).padStart(6, "0")}${this.#mark}.jsonl`;
    this.#mark = "";
    this.#writes = this.#writes
      .then(() => this.#store.write(key, text))
      .catch((error) =>
        this.#log({ severity: "WARNING", message: `Part of the log was not kept: ${messageOf(error)}` }),
      );
    return this.#writes;
  }
}

/** The chunks of one invocation's log, in order. Give the last key seen as `afterKey` to follow it. */
export async function* readLog(
  store: Store,
  folder: string,
  afterKey = "",
): AsyncGenerator<{ key: string; lines: LogLine[] }> {
  for (const key of await store.list(chunksPrefix(folder))) {
    if (key <= afterKey) continue;
    const text = (await store.read(key))?.text ?? "";
    yield {
      key,
      lines: text
        .split("\n")
        .filter(Boolean)
        .map((line) => JSON.parse(line)),
    };
  }
}
