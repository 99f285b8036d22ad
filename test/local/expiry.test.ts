import { execFile } from "node:child_process";
import { readdirSync, statSync, utimesSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test, vi } from "vitest";
import { expireOldFiles } from "../../cli/local/expiry.ts";
import { packageFile } from "../../cli/local/package-files.ts";
import { readHistory } from "../../functions/features/history/read.ts";
import { findRun } from "../../functions/runs/job-state.ts";
import { servicesFor } from "../../functions/runs/services.ts";
import { EXPIRED } from "../../functions/status/expired.ts";
import { summaryLines } from "../../functions/status/notices.ts";
import { writeTree } from "../deploy/support.ts";
import { virtualNights } from "../support/virtual-nights.ts";
import { virtualPipeline } from "../support/virtual-pipeline.ts";

const DAY_MS = 86_400_000;
const ONE_MODEL = { models: { a: [] } };
const FIRST = "nightly/2020-01-31T0900Z";

/** The files that the tests write have real times, so they are given the virtual clock's. */
function dateNewFiles({ platform, clock }) {
  const root = platform.store.locate("");
  const now = new Date(clock.nowMs());
  for (const name of readdirSync(root, { recursive: true })) {
    const path = join(root, String(name));
    if (statSync(path).mtimeMs > clock.nowMs()) utimesSync(path, now, now);
  }
}

async function expireAfter(days, pipeline) {
  dateNewFiles(pipeline);
  await pipeline.clock.sleep(days * DAY_MS);
  await expireOldFiles(pipeline.platform, pipeline.clock.nowMs());
}

const start = "2020-01-31T09:00:00Z";
const pipelineWith = (options = {}) =>
  virtualPipeline({ start, scenario: ONE_MODEL, config: { retention: "30d" }, ...options });

test("logs, artifacts, rehearsals and tasks go, and the record, events and history stay", async () => {
  const pipeline = pipelineWith();
  const { store } = pipeline.platform;
  await pipeline.run();
  for (const mode of ["simulate", "dry-run"]) await pipeline.run({ mode });
  const task = "20200131T100000Z-0123abcd";
  for (const key of [`tasks/drift/${task}.json`, `artifacts/_drift/${task}/log.v1/1.jsonl`, "cache/gone/p"])
    await store.write(key, "{}");
  const before = await store.list("");
  await expireAfter(29, pipeline);
  expect(await store.list("")).toEqual(before);
  expect((await pipeline.status()).artifacts_expired).toBe(false);

  await expireAfter(2, pipeline);
  const expiring = /^(artifacts|tasks|cache)\/|^(dry-run|simulate)\/(runs|artifacts|cache|latest)\//;
  expect(before).toEqual(
    expect.arrayContaining([`simulate/runs/${FIRST}/run.json`, `dry-run/runs/${FIRST}/run.json`]),
  );
  expect(await store.list("")).toEqual(before.filter((key) => !expiring.test(key)));
  expect(readdirSync(store.locate(""))).not.toContain(".expired");

  const view = await pipeline.status();
  expect(view).toMatchObject({ status: "succeeded", nodes: { succeeded: 1 }, artifacts_expired: true });
  expect(summaryLines(view, 0)).toContain(EXPIRED);
  expect(await pipeline.events()).not.toEqual([]);
  expect((await readHistory(pipeline.services, "nightly", 5)).nights).toHaveLength(1);
  expect(await findRun(servicesFor(pipeline.platform, "simulate"), { job: "nightly" })).toBeUndefined();
  expect(await pipeline.run({ mode: "simulate" })).toMatchObject({ status: "succeeded" });
  expect(pipeline.logs.filter(({ severity }) => severity === "WARNING")).toEqual([]);
});

test("a retention of 0 keeps everything", async () => {
  const pipeline = pipelineWith({ config: { retention: 0 } });
  await pipeline.run();
  await expireAfter(1000, pipeline);
  expect(await pipeline.platform.store.list(`artifacts/${FIRST}/`)).not.toEqual([]);
});

test("a backfill of old dates is as young as its work, and no record is read to see that", async () => {
  const pipeline = pipelineWith();
  const { store } = pipeline.platform;
  await pipeline.run({ command: "backfill", from: "2019-01-01", to: "2019-01-02", select: "a" });
  const before = await store.list("artifacts/");
  const read = vi.spyOn(store, "read");
  await expireAfter(1, pipeline);
  expect([await store.list("artifacts/"), read.mock.calls]).toEqual([before, []]);
  await expireAfter(30, pipeline);
  expect(await store.list("artifacts/")).toEqual([]);
  read.mockClear();
  await expireAfter(1, pipeline);
  expect(read).not.toHaveBeenCalled();
});

test("a run that is under way is left alone, however old its files", async () => {
  const pipeline = virtualNights({ start });
  await pipeline.night(0, 60, {
    20: async () => {
      const before = await pipeline.platform.store.list("artifacts/");
      dateNewFiles(pipeline);
      await expireOldFiles(pipeline.platform, pipeline.clock.nowMs() + 100 * DAY_MS);
      expect(before).not.toEqual([]);
      expect(await pipeline.platform.store.list("artifacts/")).toEqual(before);
    },
  });
});

test("a run whose record can't be read keeps its files, and the others still expire", async () => {
  const pipeline = pipelineWith();
  const { store } = pipeline.platform;
  await pipeline.run();
  await pipeline.clock.sleep(DAY_MS);
  await pipeline.run();
  await store.write(`runs/${FIRST}/run.json`, "{cut");
  await expireAfter(31, pipeline);
  expect(await store.folders("artifacts/nightly/")).toEqual(["2020-01-31T0900Z"]);
  expect(pipeline.logs.at(-1)).toMatchObject({
    severity: "WARNING",
    message: expect.stringContaining("damaged"),
  });
});

test("a failed run resumes after its files have gone, and repeats no success", async () => {
  const scenario = { models: { a: [], b: ["a"] }, failures: [{ model: "b", times: 1 }] };
  const pipeline = pipelineWith({ scenario });
  await pipeline.run();
  await expireAfter(31, pipeline);
  expect(await pipeline.status()).toMatchObject({ failures: [{ name: "b" }], artifacts_expired: true });
  await pipeline.run({ run_date: "2020-01-31" });
  expect(await pipeline.status()).toMatchObject({ status: "succeeded", artifacts_expired: false });
  expect(pipeline.built).toEqual(["a", "b"]);
});

test("any run from the command line removes the old files, and logs and report then say so", async () => {
  const pipeline = pipelineWith();
  await pipeline.run();
  dateNewFiles(pipeline);
  const cwd = writeTree(pipeline.configDir, {
    "sunup.yml": pipeline.release.config,
    "dbt_project.yml": { name: "shop" },
  });
  const sunup = (...args) =>
    promisify(execFile)(process.execPath, [packageFile("dist/cli.js"), ...args], {
      cwd,
      env: { TMPDIR: tmpdir() },
    });
  await sunup("run", "--mode", "simulate");
  expect(await pipeline.platform.store.list("artifacts/")).toEqual([]);
  expect(await sunup("logs", "--json")).toEqual({ stdout: "[]\n", stderr: `${EXPIRED}\n` });
  expect((await sunup("report")).stdout).toContain(EXPIRED);
});
