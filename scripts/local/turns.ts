// dbt fails at once if its DuckDB file is open in any other process, so our own queries take turns with it.
import { randomUUID } from "node:crypto";
import { readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import type { Dbt } from "../../functions/ports/dbt.ts";
import { WarehouseError } from "../../functions/ports/warehouse.ts";
import { ensureFolder } from "./file-store.ts";
import { identityOf, processLives } from "./processes.ts";

export type TakeTurn = <T>(work: () => Promise<T>) => Promise<T>;
type Side = "dbt" | "query";

const NEVER_CONNECT = ["deps", "parse", "list"];

/** Each side leaves its mark before it looks for the other's, so they can't both find the way clear. */
async function marked<T>(root: string, side: Side, work: () => Promise<T>): Promise<T> {
  const mark = join(ensureFolder(root, `.turns/${side}`), `${identityOf(process.pid)}-${randomUUID()}`);
  writeFileSync(mark, "");
  try {
    return await work();
  } finally {
    rmSync(mark, { force: true });
  }
}

function isAtWork(root: string, side: Side): boolean {
  const folder = ensureFolder(root, `.turns/${side}`);
  const marks = readdirSync(folder);
  const dead = marks.filter((mark) => !processLives(mark));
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
export function dbtInTurn(root: string, dbt: Dbt): Dbt {
  return {
    projectPath: dbt.projectPath,
    run(command, io) {
      if (NEVER_CONNECT.includes(command.kind)) return dbt.run(command, io);
      return marked(root, "dbt", async () => {
        while (isAtWork(root, "query") && !io.signal.aborted) await setTimeout(10);
        return dbt.run(command, io);
      });
    },
  };
}
