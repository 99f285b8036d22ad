// The contract of each port, on the embedded adapters. google.full.test.ts runs the same on Google's clients.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { afterAll, describe, expect, test, vi } from "vitest";
import { inProcessBus } from "../../cli/local/bus.ts";
import { eventFile } from "../../cli/local/event-file.ts";
import { interpretedExecutions } from "../../cli/local/executions.ts";
import { FileStore } from "../../cli/local/file-store.ts";
import { childProcessJobs } from "../../cli/local/jobs.ts";
import { ownIdentity } from "../../cli/local/processes.ts";
import { PermanentError } from "../../functions/lib/errors.ts";
import { systemClock } from "../../functions/ports/clock.ts";
import { executionsContract, jobsContract, WAITING_JOB } from "./compute-contract.ts";
import { busContract, eventLogContract, eventRow } from "./events-contract.ts";
import { storeContract } from "./store-contract.ts";

const root = mkdtempSync(join(tmpdir(), "sunup-ports-"));
const log = () => undefined;
afterAll(() => rmSync(root, { recursive: true }));

describe("files", () => {
  storeContract(() => new FileStore(root));
  eventLogContract(() => eventFile(root));
});

describe("the in-process bus", () => {
  busContract(() => {
    const events = [];
    const load = async () => ({ onEvent: async (_platform, row) => void events.push(row) });
    const bus = inProcessBus({
      eventLog: eventFile(root),
      log,
      subscribers: [{ name: "listener", types: ["step.finished", "run.finished"], load }],
      platform: () => undefined,
    });
    return { bus, events: async () => events };
  });

  test.each([
    [new Error("503"), 2],
    [new PermanentError("damaged"), 1],
  ])("gives an event again only after a failure that may pass (%s)", async (error, deliveries) => {
    const onEvent = vi.fn().mockRejectedValueOnce(error);
    const subscribers = [{ name: "listener", types: ["step.finished"], load: async () => ({ onEvent }) }];
    const bus = inProcessBus({ eventLog: eventFile(root), log, subscribers, platform: () => undefined });
    await bus.publishEvents([eventRow()]);
    await bus.drained();
    expect(onEvent).toHaveBeenCalledTimes(deliveries);
  });
});

describe("the interpreter", () => {
  // The workflow's first call is given its argument, and either answer ends it.
  async function post({ body: { request } }) {
    await setTimeout(request.seconds * 1000, undefined, { ref: false });
    return request.fail ? { code: 400, body: {} } : { code: 200, body: { outcome: "nothing" } };
  }

  executionsContract(() => ({
    executions: interpretedExecutions(root, () => ({ clock: systemClock, post })),
    absentId: `${ownIdentity()}-0`,
  }));
});

describe("child processes", () => {
  const env = { NODE_OPTIONS: `--import=${pathToFileURL(WAITING_JOB)}` };

  // No system hands out a pid this high.
  jobsContract(() => ({
    jobs: childProcessJobs(root, {}, env, log),
    jobName: "local",
    absentHandle: "99999999-0",
  }));
});
