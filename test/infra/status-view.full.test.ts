// The view and the card's query, on BigQuery's emulator, over the events of virtual nights.
import ky from "ky";
import { expect, onTestFinished, test } from "vitest";
import { bigQueryEventLog } from "../../functions/gcp/event-log.ts";
import { statusCardQuery } from "../../functions/integrations/metabase/status-card.ts";
import { statusView } from "../../infra/status-view.ts";
import { createEventTables } from "../support/emulated-cloud.ts";
import { startBigQuery } from "../support/emulators.ts";
import { forbidMetadataRequests } from "../support/no-metadata.ts";
import { virtualNights } from "../support/virtual-nights.ts";

forbidMetadataRequests();

const DAY_MS = 86_400_000;
const dateIn = (days) => new Date(Date.now() + days * DAY_MS).toISOString().slice(0, 10);

/** Two nights that each wait for half an hour, from `days` away. Gives the events of each. */
async function twoNights(days) {
  const pipeline = virtualNights({
    start: `${dateIn(days)}T09:00:00Z`,
    config: { schedule: { ready_by: "14:00" } },
  });
  for (const day of [0, 1]) await pipeline.night(day, 30);
  return [await pipeline.events(dateIn(days)), await pipeline.events(dateIn(days + 1))];
}

test("pipeline_status follows a night, whatever the order of its events", async () => {
  const emulator = await startBigQuery();
  onTestFinished(emulator.stop);
  const cloud = {
    project: "acme-data",
    region: "us-central1",
    name: "sunup",
    endpoints: { bigquery: emulator.endpoint },
  };
  const post = (path, json) =>
    ky.post(`${emulator.endpoint}/bigquery/v2/projects/acme-data/${path}`, { json, timeout: 120_000 }).json();
  await createEventTables(emulator.endpoint, cloud);
  const { name: tableId, ...view } = statusView("acme-data", "sunup");
  await post("datasets/sunup/tables", {
    ...view,
    tableReference: { projectId: "acme-data", datasetId: "sunup", tableId },
  });
  async function select(query) {
    const { schema, rows } = await post("queries", { query, useLegacySql: false });
    const cell = ({ name, type }, value) => [
      name,
      type === "TIMESTAMP" && value ? Math.round(value / 1000) : value,
    ];
    return rows.map(({ f }) => Object.fromEntries(f.map(({ v }, index) => cell(schema.fields[index], v))));
  }
  const status = async (job) =>
    (await select(`SELECT * FROM \`acme-data.sunup.pipeline_status\` WHERE job = '${job}'`))[0];
  const log = bigQueryEventLog(cloud);
  const isWaitingEstimate = ({ type, status }) => type === "estimate.changed" && status === "waiting";
  const untilWaiting = (events) =>
    events.filter(({ sequence }) => sequence <= events.find(isWaitingEstimate).sequence);

  const [first, second] = await twoNights(1);
  await log.append([...first, ...untilWaiting(second), ...untilWaiting(second)].reverse());
  const said = untilWaiting(second).findLast(isWaitingEstimate).metadata;
  expect(await status("nightly")).toMatchObject({
    run_date: dateIn(2),
    state: "waiting",
    waiting_for: "projection",
    percent_done: "71",
    ready_at: Date.parse(said.ready_at),
    latest: Date.parse(said.latest),
    later_than_ever: "false",
    ready_by: Date.parse(`${dateIn(2)}T14:00Z`),
    data_date: dateIn(1),
  });
  expect(await select(statusCardQuery("acme-data.sunup.pipeline_status"))).toMatchObject([
    { state: "Waiting", waiting_for: "projection", expected_at: Date.parse(said.ready_at) },
  ]);

  await log.append(second);
  expect(await status("nightly")).toMatchObject({
    state: "succeeded",
    waiting_for: null,
    percent_done: "100",
    ready_at: null,
    data_date: dateIn(2),
  });

  // A caveat keeps the data's date at the night before, until it is acknowledged.
  const finished = second.findLast(({ type }) => type === "run.finished");
  const next = (step, changes, metadata) => ({
    ...finished,
    ...changes,
    event_id: `later-${step}`,
    sequence: finished.sequence + 10 + step,
    metadata: { ...finished.metadata, ...metadata },
  });
  const card = async () => (await select(statusCardQuery("acme-data.sunup.pipeline_status")))[0];
  await log.append([
    next(1, { status: "degraded" }, { ready_at: null, caveat_count: 1, detail: "It is stale" }),
  ]);
  expect(await card()).toMatchObject({
    state: "Not ready: degraded",
    why: "It is stale",
    data_as_of: dateIn(1),
  });
  const acknowledgedAt = `${dateIn(2)}T11:00:00.000Z`;
  await log.append([next(2, { type: "run.changed" }, { ready_at: acknowledgedAt, caveat_count: 1 })]);
  expect(await card()).toMatchObject({ state: "Ready", why: null, data_as_of: dateIn(2) });
  expect(await status("nightly")).toMatchObject({ data_ready_at: Date.parse(acknowledgedAt) });

  // An estimate that has gone stale is never shown in the past.
  const beforeMs = Date.now();
  await log.append(untilWaiting((await twoNights(-3))[1]).map((row) => ({ ...row, job: "stale" })));
  expect(await status("stale")).toMatchObject({
    earliest: expect.toSatisfy((ms) => ms >= beforeMs),
    data_date: null,
  });
});
