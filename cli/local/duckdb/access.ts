// dbt fails at once if its DuckDB file is open in any other process, so our own queries never run beside it.
import { randomUUID } from "node:crypto";
import { readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import type { Dbt } from "../../../functions/ports/dbt.ts";
import type { Log } from "../../../functions/ports/log.ts";
import { WarehouseError } from "../../../functions/ports/warehouse.ts";
import { ensureFolder } from "../file-store.ts";
import { livenessOf, ownIdentity } from "../processes.ts";

export type WithDuckDbLock = <T>(work: () => Promise<T>) => Promise<T>;
type LockSide = "dbt" | "query";

const NEVER_CONNECT = ["deps", "parse", "list", "ls"];
const POLL_MS = 100;
const LOG_AFTER_MS = 3000;

/** Each side writes its marker file before it looks for the other's, so both can't proceed. */
async function holdLock<T>(root: string, side: LockSide, work: () => Promise<T>): Promise<T> {
  const marker = join(ensureFolder(root, `.turns/${side}`), `${ownIdentity()}-${randomUUID()}`);
  writeFileSync(marker, "");
  try {
    return await work();
  } finally {
    rmSync(marker, { force: true });
  }
}

function isLockedBy(root: string, side: LockSide): boolean {
  const folder = ensureFolder(root, `.turns/${side}`);
  const markers = readdirSync(folder);
  const dead = markers.filter((marker) => livenessOf(marker) === "ended");
  for (const marker of dead) rmSync(join(folder, marker), { force: true });
  return dead.length < markers.length;
}

/** A query is refused from the moment that dbt is about to start. */
export function queryLock(root: string): WithDuckDbLock {
  return (work) =>
    holdLock(root, "query", () => {
      if (isLockedBy(root, "dbt")) throw new WarehouseError("busy", "DuckDB: dbt is using the database.");
      return work();
    });
}

/** This dbt starts only once the queries under way have ended. */
export function dbtWithLock(root: string, dbt: Dbt, log: Log): Dbt {
  return {
    projectPath: dbt.projectPath,
    run(command, io) {
      const subcommand = command.kind === "custom" ? (command.args[0] ?? "") : command.kind;
      if (NEVER_CONNECT.includes(subcommand)) return dbt.run(command, io);
      return holdLock(root, "dbt", async () => {
        for (let waitedMs = 0; isLockedBy(root, "query") && !io.signal.aborted; waitedMs += POLL_MS) {
          if (waitedMs === LOG_AFTER_MS)
            log({ severity: "INFO", message: "dbt waits for a query of sunup's to close the DuckDB file" });
          await setTimeout(POLL_MS);
        }
        return dbt.run(command, io);
      });
    },
  };
}
