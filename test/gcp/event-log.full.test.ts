// The emulator accepts every row, so these answers come from a stand-in.
import { expect, onTestFinished, test } from "vitest";
import { bigQueryEventLog } from "../../functions/gcp/event-log.ts";
import { PermanentError } from "../../functions/lib/errors.ts";
import { eventsTable } from "../../infra/tables.ts";
import { eventRow } from "../ports/events-contract.ts";
import { startBigQueryStandIn } from "../stand-ins/bigquery.ts";
import { serveGoogleApi } from "../stand-ins/google-api.ts";
import { forbidMetadataRequests } from "../support/no-metadata.ts";

const location = { project: "acme-data", region: "us-central1", name: "sunup" };

forbidMetadataRequests();

/** `refuse` gives the reason why a row isn't inserted in the nth request, if there is one. */
async function openLog(refuse = (_eventId, _request) => undefined) {
  const requests = [];
  const api = await serveGoogleApi([
    [
      "POST /bigquery/v2/projects/acme-data/datasets/sunup/tables/workflow_run_events/insertAll",
      ({ body: { rows } }) => {
        requests.push(rows);
        const insertErrors = rows
          .map(({ json }, index) => ({ index, errors: [{ reason: refuse(json.event_id, requests.length) }] }))
          .filter(({ errors }) => errors[0].reason);
        return { insertErrors };
      },
    ],
  ]);
  onTestFinished(api.stop);
  return { requests, log: bigQueryEventLog({ ...location, endpoints: { bigquery: api.endpoint } }) };
}

const rowsNamed = (...ids) => ids.map((event_id) => eventRow({ event_id }));

test("a row has the table's columns, and the same insertId on each delivery", async () => {
  const { log, requests } = await openLog();
  const rows = rowsNamed("x".repeat(200), `${"x".repeat(200)}y`);
  await log.append(rows);
  await log.append(rows);
  const [first, second] = requests[0];
  expect(requests[1]).toEqual(requests[0]);
  expect(first.insertId).not.toBe(second.insertId);
  expect(first.insertId.length).toBeLessThanOrEqual(128);
  expect(Object.keys(first.json).sort()).toEqual(eventsTable.schema.fields.map(({ name }) => name).sort());
});

test("only the rows that may yet be taken are sent again, and an invalid one is named", async () => {
  const firstAnswer = { bad: "invalid", held: "stopped", unlucky: "backendError" };
  const { log, requests } = await openLog((id, request) => (request === 1 ? firstAnswer[id] : undefined));
  const error = await log.append(rowsNamed("good", "bad", "held", "unlucky")).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(PermanentError);
  expect(error.message).toBe("BigQuery refused 1 event for workflow_run_events: bad (invalid)");
  expect(requests.map((rows) => rows.map(({ json }) => json.event_id))).toEqual([
    ["good", "bad", "held", "unlucky"],
    ["held", "unlucky"],
  ]);
});

test("a row that is never taken fails the append", async () => {
  const { log } = await openLog(() => "timeout");
  await expect(log.append(rowsNamed("slow"))).rejects.toThrow("didn't take 1 event");
});

test("many rows go in batches of 500", async () => {
  const { log, requests } = await openLog();
  await log.append(Array.from({ length: 1001 }, () => eventRow()));
  expect(requests.map((rows) => rows.length)).toEqual([500, 500, 1]);
});

test("a page of HTML passes neither for rows written nor for no rows", async () => {
  const standIn = await startBigQueryStandIn();
  onTestFinished(standIn.stop);
  standIn.fault = { kind: "a page of HTML" };
  const log = bigQueryEventLog({ ...location, endpoints: { bigquery: standIn.endpoint } });
  await expect(log.append(rowsNamed("lost"))).rejects.toThrow("BigQuery: ");
  await expect(log.read({ job: "nightly", runDate: "2026-01-31" })).rejects.toThrow("BigQuery: ");
});
