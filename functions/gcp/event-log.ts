import { createHash } from "node:crypto";
import type { BigQueryOptions, Table } from "@google-cloud/bigquery";
import { PermanentError } from "../errors.ts";
import { distinctInOrder, type EventLog, type EventRow } from "../ports/events.ts";
import { count, listSome } from "../text.ts";
import { clientOptions, lazily } from "./client-options.ts";
import { type CloudEnvironment, EVENTS_TABLE, EVENTS_VIEW, resourceNames } from "./environment.ts";
import { withRetries } from "./retry.ts";

const ROWS_PER_INSERT = 500;

interface InsertRow {
  insertId: string;
  json: Omit<EventRow, "metadata"> & { metadata: string };
}

interface RowFailure {
  row: InsertRow;
  errors: { reason?: string; message?: string }[];
}

type Dated = "run_date" | "scheduled_at" | "occurred_at";
type QueriedRow = Omit<EventRow, Dated | "metadata"> &
  Record<Dated, { value: string }> & { metadata: string };

function toInsertRow(row: EventRow): InsertRow {
  return {
    // The client would pick a random id for each call. A hash always fits the limit of 128 characters.
    insertId: createHash("sha256").update(row.event_id).digest("hex"),
    json: { ...row, metadata: JSON.stringify(row.metadata) },
  };
}

function toEventRow(row: QueriedRow): EventRow {
  return {
    ...row,
    run_date: row.run_date.value,
    scheduled_at: new Date(row.scheduled_at.value).toISOString(),
    occurred_at: new Date(row.occurred_at.value).toISOString(),
    metadata: JSON.parse(row.metadata),
  };
}

const isInvalid = (failure: RowFailure): boolean => failure.errors.some(({ reason }) => reason === "invalid");

function describe(failures: RowFailure[]): string {
  const each = failures.map(
    ({ row, errors }) => `${row.json.event_id} (${errors[0]?.message || errors[0]?.reason})`,
  );
  return `${count(failures.length, "event")} for ${EVENTS_TABLE}: ${listSome(each, 3)}`;
}

/** Inserts every row that can be, and returns those that never will. An answer of 200 can still refuse rows. */
async function insert(table: Table, rows: InsertRow[]): Promise<RowFailure[]> {
  const invalid: RowFailure[] = [];
  let owed = rows;
  await withRetries(async () => {
    try {
      // A newer sunup may send a column that this table lacks so far.
      await table.insert(owed, {
        raw: true,
        partialRetries: 0,
        skipInvalidRows: true,
        ignoreUnknownValues: true,
      });
    } catch (error) {
      if ((error as Error).name !== "PartialFailureError") throw error;
      const failures = (error as { errors: RowFailure[] }).errors;
      invalid.push(...failures.filter(isInvalid));
      const passing = failures.filter((failure) => !isInvalid(failure));
      owed = passing.map(({ row }) => row);
      if (owed.length > 0)
        throw Object.assign(new Error(`BigQuery didn't take ${describe(passing)}`), { code: 503 });
    }
  });
  return invalid;
}

export function bigQueryEventLog(cloud: CloudEnvironment): EventLog {
  const { dataset } = resourceNames(cloud);
  const openClient = lazily(async () => {
    const { BigQuery } = await import("@google-cloud/bigquery");
    return new BigQuery((await clientOptions("bigquery", cloud)) as BigQueryOptions);
  });
  return {
    async append(rows) {
      const table = (await openClient()).dataset(dataset).table(EVENTS_TABLE);
      const invalid: RowFailure[] = [];
      for (let start = 0; start < rows.length; start += ROWS_PER_INSERT) {
        invalid.push(...(await insert(table, rows.slice(start, start + ROWS_PER_INSERT).map(toInsertRow))));
      }
      if (invalid.length > 0) throw new PermanentError(`BigQuery refused ${describe(invalid)}`);
    },
    async read({ job, runDate }) {
      const client = await openClient();
      const [query] = await client.createQueryJob({
        query:
          "SELECT * EXCEPT (metadata), TO_JSON_STRING(metadata) AS metadata " +
          `FROM \`${cloud.project}.${dataset}.${EVENTS_VIEW}\` WHERE run_date = @run_date AND job = @job`,
        params: { job, run_date: client.date(runDate) },
        labels: { app: "sunup", purpose: "events" },
      });
      const [rows] = await query.getQueryResults();
      return distinctInOrder(rows.map(toEventRow));
    },
  };
}
