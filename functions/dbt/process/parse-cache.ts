// dbt's partial parsing has faults that a carried cache makes last. So dbt gets a cache only when there is
// nothing in it to update: one that a full parse made from the very same inputs.
import { existsSync } from "node:fs";
import { copyFile, rm } from "node:fs/promises";
import { join } from "node:path";
import type { DbtCommand, Workspace } from "../../ports/dbt.ts";
import type { Store } from "../../ports/store.ts";
import type { DbtEvent } from "../stream.ts";

export const PARSE_CACHE = "partial_parse.msgpack";

export const cacheName = (digest: string): string => `partial_parse.${digest}.msgpack`;

/** Whether dbt says that it found changes, which it will now parse into the cache that it was given. */
export function isPartialUpdate({ name, message }: DbtEvent): boolean {
  return name === "PartialParsingEnabled" && /\b[1-9]\d* files/.test(message);
}

export class ParseCache {
  readonly #workDir: string;
  readonly #store: Store;
  readonly #folders: string[];

  constructor(workDir: string, store: Store, folders: string[]) {
    this.#workDir = workDir;
    this.#store = store;
    this.#folders = folders;
  }

  /** Undefined when the inputs can't be read. dbt then parses afresh, and says what is wrong with them. */
  static async digestOf(workspace: Workspace, command: DbtCommand): Promise<string | undefined> {
    // Loaded late, because a function parses nothing.
    const { digestOfParseInputs } = await import("./parse-inputs.ts");
    try {
      return digestOfParseInputs(workspace, command);
    } catch {
      return undefined;
    }
  }

  /** Puts the cache for these inputs in a target folder, and says whether there is one. */
  async supply(digest: string, targetPath: string): Promise<boolean> {
    const path = this.#pathOf(digest);
    for (const folder of existsSync(path) ? [] : this.#folders) {
      if (await this.#store.download(folder + cacheName(digest), path).catch(() => false)) break;
    }
    if (!existsSync(path)) return false;
    await copyFile(path, join(targetPath, PARSE_CACHE));
    return true;
  }

  /** Takes the cache that dbt left, for the session's next process. */
  async collect(digest: string, targetPath: string): Promise<void> {
    const left = join(targetPath, PARSE_CACHE);
    if (existsSync(left)) await copyFile(left, this.#pathOf(digest));
  }

  /** For a cache that dbt had to update, though the digest was the same. No stored one is trusted after that. */
  async discard(digest: string): Promise<void> {
    this.#folders.length = 0;
    await rm(this.#pathOf(digest), { force: true });
  }

  #pathOf(digest: string): string {
    return join(this.#workDir, cacheName(digest));
  }
}
