// The event log as append-only files, one per job and run date, with the rows of workflow_run_events.
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { distinctInOrder, type EventLog, type EventRow } from "../../functions/ports/events.ts";
import { ensureFolder } from "./file-store.ts";

/** A kill can cut off the last line. Its event was not marked as published, so it comes again. */
function parseRow(line: string): EventRow[] {
  try {
    return [JSON.parse(line)];
  } catch {
    return [];
  }
}

export function eventFile(root: string): EventLog {
  return {
    async append(rows) {
      for (const row of rows) {
        // The line break comes first, so that a row never joins a line that was cut off.
        appendFileSync(
          join(ensureFolder(root, `events/${row.job}`), `${row.run_date}.jsonl`),
          `\n${JSON.stringify(row)}`,
        );
      }
    },
    async read({ job, runDate }) {
      const path = join(root, "events", job, `${runDate}.jsonl`);
      return existsSync(path)
        ? distinctInOrder(readFileSync(path, "utf8").split("\n").flatMap(parseRow))
        : [];
    },
  };
}
