// The contract of each port, on Google's own clients. embedded.test.ts runs the same on the embedded adapters.
import { randomUUID } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { beforeAll, beforeEach, describe, expect, test, vi } from "vitest";
import { pubSubBus } from "../../functions/gcp/bus.ts";
import { releaseJobName, resourceNames } from "../../functions/gcp/environment.ts";
import { bigQueryEventLog } from "../../functions/gcp/event-log.ts";
import { workflowExecutions } from "../../functions/gcp/executions.ts";
import { cloudRunJobs } from "../../functions/gcp/jobs.ts";
import { gcsStore } from "../../functions/gcp/store.ts";
import { startCloudRun } from "../stand-ins/cloud-run.ts";
import { startStorageFront } from "../stand-ins/storage-front.ts";
import { startWorkflows } from "../stand-ins/workflows.ts";
import { createBucket, createEventTables, createTopics, subscribe } from "../support/emulated-cloud.ts";
import { startBigQuery, startPubSub, startStorage, whyNoPubSub, whyNoStorage } from "../support/emulators.ts";
import { forbidMetadataRequests } from "../support/no-metadata.ts";
import { executionsContract, jobsContract, WAITING_JOB } from "./compute-contract.ts";
import { busContract, eventLogContract, eventRow } from "./events-contract.ts";
import { storeContract } from "./store-contract.ts";

const INSTALL_TIMEOUT_MS = 900_000;
const cloud = { project: "acme-data", region: "us-central1", name: "sunup-test", endpoints: {} };
const names = resourceNames(cloud);

forbidMetadataRequests();

describe("Cloud Storage", () => {
  beforeEach(({ skip }) => skip(Boolean(whyNoStorage()), whyNoStorage()));
  beforeAll(async () => {
    if (whyNoStorage()) return;
    const emulator = await startStorage();
    const front = await startStorageFront(emulator.endpoint);
    await createBucket(emulator.endpoint, cloud);
    cloud.endpoints.storage = front.endpoint;
    return () => Promise.all([front.stop(), emulator.stop()]);
  }, INSTALL_TIMEOUT_MS);

  storeContract(() => gcsStore(cloud));
});

describe("BigQuery", () => {
  beforeAll(async () => {
    const emulator = await startBigQuery();
    await createEventTables(emulator.endpoint, cloud);
    cloud.endpoints.bigquery = emulator.endpoint;
    return emulator.stop;
  }, INSTALL_TIMEOUT_MS);

  eventLogContract(() => bigQueryEventLog(cloud));

  test("the table keeps a repeated event, and the view doesn't", async () => {
    const row = eventRow({ job: "twice" });
    await bigQueryEventLog(cloud).append([row, row]);
    const countIn = async (table) => {
      const query = `SELECT COUNT(*) FROM sunup_test.${table} WHERE job = 'twice'`;
      const answer = await fetch(`${cloud.endpoints.bigquery}/bigquery/v2/projects/acme-data/queries`, {
        method: "POST",
        headers: { "content-type": "application/json" },
        body: JSON.stringify({ query, useLegacySql: false }),
      });
      return (await answer.json()).rows[0].f[0].v;
    };
    expect(await countIn("workflow_run_events")).toBe("2");
    expect(await countIn("workflow_run_events_distinct")).toBe("1");
  });
});

describe("Pub/Sub", () => {
  const received = { events: [], commands: [] };
  const pull = {};
  const messages = async (topic) => {
    received[topic].push(...(await pull[topic]()));
    return received[topic];
  };
  const bodies = (topic) => async () => (await messages(topic)).map(({ text }) => JSON.parse(text));

  beforeEach(({ skip }) => skip(Boolean(whyNoPubSub()), whyNoPubSub()));
  beforeAll(async () => {
    if (whyNoPubSub()) return;
    const { endpoint, stop } = await startPubSub();
    await createTopics(endpoint, cloud);
    pull.events = await subscribe(endpoint, cloud, names.eventsTopic, "events");
    pull.commands = await subscribe(endpoint, cloud, names.commandsTopic, "commands");
    cloud.endpoints.pubsub = endpoint;
    return stop;
  });

  busContract(() => ({ bus: pubSubBus(cloud), events: bodies("events") }));

  test("delivers a command", async () => {
    const command = { command: "run", run_date: "2026-01-31" };
    await pubSubBus(cloud).sendCommand(command);
    await vi.waitFor(async () => expect(await bodies("commands")()).toEqual([command]), { timeout: 60_000 });
  });

  test("an event carries its type and job as attributes, for filters", async () => {
    const row = eventRow({ type: "run.finished", job: "hourly" });
    await pubSubBus(cloud).publishEvents([row]);
    const expected = { text: JSON.stringify(row), attributes: { type: "run.finished", job: "hourly" } };
    await vi.waitFor(async () => expect(await messages("events")).toContainEqual(expected), {
      timeout: 60_000,
    });
  });

  test("publishing to a topic that doesn't exist fails", async () => {
    await expect(pubSubBus({ ...cloud, name: "absent" }).sendCommand({})).rejects.toThrow(/NOT_FOUND/);
  });
});

describe("Workflows", () => {
  beforeAll(async () => {
    const workflows = await startWorkflows(cloud, async (_id, { seconds, fail }, signal) => {
      await setTimeout(seconds * 1000, undefined, { signal });
      if (fail) throw new Error("asked to fail");
    });
    cloud.endpoints.workflows = workflows.endpoint;
    return workflows.stop;
  });

  executionsContract(() => ({ executions: workflowExecutions(cloud), absentId: randomUUID() }));
});

describe("Cloud Run jobs", () => {
  const jobName = releaseJobName(cloud, "0123456789ab");
  beforeAll(async () => {
    const run = await startCloudRun(cloud);
    run.jobs.set(jobName, { command: [process.execPath, WAITING_JOB], cwd: import.meta.dirname, env: {} });
    cloud.endpoints.run = run.endpoint;
    return run.stop;
  });

  jobsContract(() => ({ jobs: cloudRunJobs(cloud), jobName, absentHandle: `${jobName}/${jobName}-absent` }));
});
