// A lock between processes that a killed holder can't leave stuck.
import { randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { livenessOf, ownIdentity } from "./processes.ts";

/**
 * The lock is a folder that holds one file, named for its holder. Renaming a folder succeeds only onto an
 * empty or absent one, and a dead holder is removed by its own name, so two takers can never both win.
 * `work` is synchronous, so the lock is held for a moment only.
 */
export async function withFileLock<T>(folder: string, work: () => T): Promise<T> {
  const holder = ownIdentity();
  const held = join(folder, "held");
  const offer = join(folder, randomUUID());
  mkdirSync(offer, { recursive: true });
  writeFileSync(join(offer, holder), "");
  while (!tryRename(offer, held)) {
    await setTimeout(2);
    for (const other of readdirSync(held).filter((name) => livenessOf(name) === "ended"))
      rmSync(join(held, other), { force: true });
  }
  try {
    return work();
  } finally {
    rmSync(join(held, holder));
  }
}

function tryRename(from: string, to: string): boolean {
  try {
    renameSync(from, to);
    return true;
  } catch (error) {
    if (["ENOTEMPTY", "EEXIST"].includes((error as NodeJS.ErrnoException).code ?? "")) return false;
    throw error;
  }
}
