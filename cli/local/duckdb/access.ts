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

export type TakeTurn = <T>(work: () => Promise<T>) => Promise<T>;
type LockSide = "dbt" | "query";

const NEVER_CONNECT = ["deps", "parse", "list", "ls"];
const POLL_MS = 100;
const LOG_AFTER_MS = 3000;

/** Each side leaves its mark before it looks for the other's, so they can't both find the way clear. */
async function marked<T>(root: string, side: LockSide, work: () => Promise<T>): Promise<T> {
  const mark = join(ensureFolder(root, `.turns/${side}`), `${ownIdentity()}-${randomUUID()}`);
  writeFileSync(mark, "");
  try {
    return await work();
  } finally {
    rmSync(mark, { force: true });
  }
}

function isAtWork(root: string, side: LockSide): boolean {
  const folder = ensureFolder(root, `.turns/${side}`);
  const marks = readdirSync(folder);
  const dead = marks.filter((mark) => livenessOf(mark) === "ended");
  for (const mark of dead) rmSync(join(folder, mark), { force: true });
  return dead.length < marks.length;
}

/** A query gives way to dbt, from the moment that dbt is about to start. */
export function queryTurn(root: string): TakeTurn {
  return (work) =>
    marked(root, "query", () => {
      if (isAtWork(root, "dbt")) throw new WarehouseError("busy", "DuckDB: dbt is using the database.");
      return work();
    });
}

/** This dbt starts only once the queries under way have ended. */
export function dbtInTurn(root: string, dbt: Dbt, log: Log): Dbt {
  return {
    projectPath: dbt.projectPath,
    run(command, io) {
      const subcommand = command.kind === "custom" ? (command.args[0] ?? "") : command.kind;
      if (NEVER_CONNECT.includes(subcommand)) return dbt.run(command, io);
      return marked(root, "dbt", async () => {
        for (let waitedMs = 0; isAtWork(root, "query") && !io.signal.aborted; waitedMs += POLL_MS) {
          if (waitedMs === LOG_AFTER_MS)
            log({ severity: "INFO", message: "dbt waits for a query of sunup's to close the DuckDB file" });
          await setTimeout(POLL_MS);
        }
        return dbt.run(command, io);
      });
    },
  };
}
