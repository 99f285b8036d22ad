import { createHash } from "node:crypto";
import type { BigQueryOptions } from "@google-cloud/bigquery";
import { PermanentError } from "../lib/errors.ts";
import { count, listSome } from "../lib/text.ts";
import { distinctInOrder, type EventLog, type EventRow } from "../ports/events.ts";
import { BIGQUERY } from "../warehouse/dialects.ts";
import { BigQueryApi } from "./bigquery/api.ts";
import { runQuery } from "./bigquery/query.ts";
import { clientOptions } from "./client-options.ts";
import { type CloudEnvironment, EVENTS_TABLE, EVENTS_VIEW, resourceNames } from "./environment.ts";
import { withRetries } from "./retry.ts";

const ROWS_PER_INSERT = 500;

interface InsertAnswer {
  insertErrors?: { index: number; errors: { reason?: string; message?: string }[] }[];
}

interface RejectedRow {
  row: EventRow;
  /** No later try can insert it. */
  isInvalid: boolean;
  why?: string;
}

function describe(rejected: RejectedRow[]): string {
  const each = rejected.map(({ row, why }) => `${row.event_id} (${why})`);
  return `${count(rejected.length, "event")} for ${EVENTS_TABLE}: ${listSome(each, 3)}`;
}

/** Not `table.insert`, which takes an answer that isn't JSON for success. An answer of 200 can still refuse rows. */
async function insertOnce(api: BigQueryApi, dataset: string, rows: EventRow[]): Promise<RejectedRow[]> {
  const { insertErrors = [] } = await api.request<InsertAnswer>({
    method: "POST",
    uri: `/datasets/${dataset}/tables/${EVENTS_TABLE}/insertAll`,
    json: {
      skipInvalidRows: true,
      // A newer sunup may send a column that this table lacks so far.
      ignoreUnknownValues: true,
      rows: rows.map((row) => ({
        // A hash always fits the limit of 128 characters.
        insertId: createHash("sha256").update(row.event_id).digest("hex"),
        json: { ...row, metadata: JSON.stringify(row.metadata) },
      })),
    },
  });
  return insertErrors.map(({ index, errors }) => ({
    row: rows[index] as EventRow,
    isInvalid: errors.some(({ reason }) => reason === "invalid"),
    why: errors[0]?.message || errors[0]?.reason,
  }));
}

/** Inserts every row that can be, and returns those that never will. */
async function insert(api: BigQueryApi, dataset: string, rows: EventRow[]): Promise<RejectedRow[]> {
  const invalid: RejectedRow[] = [];
  let pending = rows;
  await withRetries(async () => {
    const rejected = await insertOnce(api, dataset, pending);
    invalid.push(...rejected.filter(({ isInvalid }) => isInvalid));
    const passing = rejected.filter(({ isInvalid }) => !isInvalid);
    pending = passing.map(({ row }) => row);
    if (pending.length > 0)
      throw Object.assign(new Error(`BigQuery didn't take ${describe(passing)}`), { code: 503 });
  });
  return invalid;
}

export function bigQueryEventLog(cloud: CloudEnvironment): EventLog {
  const { dataset } = resourceNames(cloud);
  const api = new BigQueryApi({
    clientOptions: () => clientOptions("bigquery", cloud) as Promise<BigQueryOptions>,
  });
  return {
    async append(rows) {
      const invalid: RejectedRow[] = [];
      for (let start = 0; start < rows.length; start += ROWS_PER_INSERT) {
        invalid.push(...(await insert(api, dataset, rows.slice(start, start + ROWS_PER_INSERT))));
      }
      if (invalid.length > 0) throw new PermanentError(`BigQuery refused ${describe(invalid)}`);
    },
    async read({ job, runDate }) {
      const sql =
        "SELECT * EXCEPT (metadata), TO_JSON_STRING(metadata) AS metadata " +
        `FROM \`${cloud.project}.${dataset}.${EVENTS_VIEW}\` ` +
        `WHERE run_date = @run_date AND job = ${BIGQUERY.quoteText(job)}`;
      const { rows } = await runQuery(api, {}, { sql, runDate, purpose: "events" });
      return distinctInOrder(
        rows.map((row) => ({ ...row, metadata: JSON.parse(String(row.metadata)) }) as EventRow),
      );
    },
  };
}
