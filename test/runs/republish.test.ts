// What a command does to a run that already exists, and to its neighbours.
import { readFileSync, writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { connectionsTo } from "../../cli/local/connections.ts";
import { parseMessage } from "../../functions/commands/dispatch.ts";
import { requireBuildState } from "../../functions/runs/build-state.ts";
import { recordKey } from "../../functions/runs/keys.ts";
import { OwnershipLostError, updateRun } from "../../functions/runs/update.ts";
import { lateSource, TICK, virtualPipeline } from "../support/virtual-pipeline.ts";

const SYNTAX_ERROR = { failures: [{ model: "orders", times: 1 }] };
const DAY_MS = 86_400_000;

/** A pipeline whose first call to `step` waits until `meanwhile` is done. */
function interruptedAt(step, meanwhile, options = {}) {
  let hasHappened = false;
  const pipeline = virtualPipeline({
    config: { late_sources: [lateSource("p")] },
    ...options,
    connect(platform) {
      const real = connectionsTo(platform, platform.jobs);
      const post = async (request) => {
        if (!hasHappened && request.url.endsWith(`/${step}`)) {
          hasHappened = true;
          await meanwhile(pipeline);
        }
        return real.post(request);
      };
      return { ...real, post };
    },
  });
  return pipeline;
}

describe("publishing the same command again", () => {
  test("does nothing to a run that succeeded", async () => {
    const pipeline = virtualPipeline();
    await pipeline.run();
    expect(await pipeline.run()).toMatchObject({
      outcome: "nothing",
      message: expect.stringContaining("already succeeded"),
    });
    expect(pipeline.built).toHaveLength(6);
  });

  test("five copies at once build each model once", async () => {
    const pipeline = virtualPipeline();
    const endings = await Promise.all([1, 2, 3, 4, 5].map(() => pipeline.run()));
    expect(endings.map(({ outcome }) => outcome).sort()).toEqual([
      "finished",
      "nothing",
      "nothing",
      "nothing",
      "nothing",
    ]);
    expect(pipeline.built).toHaveLength(6);
  });

  test("resumes a failed run with only what is owed, but a tick or an old message never does", async () => {
    const pipeline = virtualPipeline({ scenario: SYNTAX_ERROR });
    expect(await pipeline.run()).toMatchObject({ status: "failed" });
    expect((await pipeline.status()).failures).toMatchObject([
      {
        name: "orders",
        file: "models/orders.sql",
        class: "permanent",
        attempts: 1,
        blocks: ["revenue", "report"],
      },
    ]);
    expect(await pipeline.run({}, { fromScheduler: true })).toMatchObject({ outcome: "nothing" });
    expect(await pipeline.run({}, { publishedAt: TICK })).toMatchObject({ outcome: "nothing" });

    expect(await pipeline.run()).toMatchObject({ status: "succeeded" });
    expect(pipeline.built.slice(3)).toEqual(["orders", "revenue", "report"]);
    expect((await pipeline.status()).failures).toMatchObject([{ name: "orders", recovered: true }]);
  });

  test("resets the retry budget", async () => {
    const pipeline = virtualPipeline({
      scenario: { failures: [{ model: "orders", error: "503 Service Unavailable", times: 5 }] },
    });
    expect(await pipeline.run()).toMatchObject({ status: "failed" });
    // Each retry begins when its backoff, which doubles, has passed since dbt ended.
    const { ledger } = await requireBuildState(pipeline.platform.store, (await pipeline.context()).run);
    const pausesMs = ledger.invocations
      .slice(1)
      .map(
        ({ started_at }, index) => Date.parse(started_at) - Date.parse(ledger.invocations[index].ended_at),
      );
    expect(pausesMs.map((ms) => Math.floor(ms / 30_000))).toEqual([1, 2]);
    expect(await pipeline.run()).toMatchObject({ status: "succeeded" });
  });

  test.each([
    ["publish", 1],
    ["build", 2],
  ])("builds what a source held once it has arrived after all (%s)", async (on_give_up, builds) => {
    const pipeline = virtualPipeline({
      config: {
        late_sources: [lateSource("p", { on_give_up, poll: { every: "10m", give_up_after: "1h" } })],
      },
    });
    const docsRuns = async () =>
      (await pipeline.events()).filter(({ step, status }) => step === "docs" && status === "succeeded")
        .length;
    expect(await pipeline.run()).toMatchObject({ status: "degraded" });
    expect([(await pipeline.run()).status, await docsRuns()]).toEqual(["degraded", 1]);

    pipeline.arrivals.p = 0;
    expect([(await pipeline.run()).status, await docsRuns()]).toEqual(["succeeded", 2]);
    const times = (name) => pipeline.built.filter((model) => model === name).length;
    expect([times("late_p"), times("report"), times("orders")]).toEqual([builds, builds, 1]);
  });
});

test("tomorrow never sees today's failures, and today then needs --rebuild", async () => {
  const pipeline = virtualPipeline({ scenario: SYNTAX_ERROR });
  await pipeline.run();
  await pipeline.clock.sleep(DAY_MS);
  await pipeline.run();
  expect(await pipeline.status()).toMatchObject({
    run_date: "2026-02-01",
    status: "succeeded",
    failures: [],
  });
  expect(await pipeline.run({ run_date: "2026-01-31" })).toMatchObject({
    outcome: "refused",
    message: expect.stringContaining("--rebuild"),
  });
  expect(await pipeline.run({ run_date: "2026-01-31", rebuild: "orders" })).toMatchObject({
    status: "succeeded",
  });
  await expect(pipeline.send({ run_date: "2026-02-02" })).rejects.toThrow("not due yet");
});

test("a source holds nothing on a day when it isn't expected", async () => {
  const pipeline = virtualPipeline({
    config: { late_sources: [lateSource("p", { expected_days: ["mon"] })] },
  });
  await pipeline.run();
  expect(await pipeline.status()).toMatchObject({
    status: "succeeded",
    path: "full_build",
    waits: [{ detail: "not expected on sat" }],
  });
});

describe("a newer run", () => {
  test("supersedes one that waits, which is alerted and can no longer write", async () => {
    let newer;
    const pipeline = interruptedAt("poll", async ({ clock, arrivals, run, context, services }) => {
      const { ref, run: older } = await context();
      expect(older.status).toBe("waiting");
      await clock.sleep(DAY_MS);
      arrivals.p = 0;
      newer = run();
      await newer;
      await expect(
        updateRun(services, { ...ref, execution: older.owner.execution }, () => 1),
      ).rejects.toThrow(OwnershipLostError);
    });
    await pipeline.run();
    expect(await newer).toMatchObject({ status: "succeeded" });
    const older = await pipeline.status({ run_date: "2026-01-31" });
    expect(older).toMatchObject({
      status: "cancelled",
      path: "partial_only",
      reason: expect.stringContaining("superseded"),
    });
    expect(older.steps.find(({ name }) => name === "alert")?.detail).toContain("superseded");
  });

  test("of the night waits its turn behind one that builds", async () => {
    let newer;
    const pipeline = interruptedAt(
      "collect",
      async ({ clock, run, logs }) => {
        await clock.sleep(DAY_MS);
        newer = run();
        while (!logs.some(({ message }) => message.includes("still building"))) await clock.sleep(0);
      },
      { config: {} },
    );
    expect([(await pipeline.run()).status, (await newer).status]).toEqual(["succeeded", "succeeded"]);
    const [older, later] = [await pipeline.status({ run_date: "2026-01-31" }), await pipeline.status()];
    expect(later.started_at >= older.ended_at).toBe(true);
  });
});

test("a run keeps its config while it waits, whatever is deployed", async () => {
  const pipeline = interruptedAt("poll", ({ release, arrivals }) => {
    arrivals.p = 0;
    release.config.docs = { enabled: false };
  });
  await pipeline.run();
  expect((await pipeline.status()).steps.find(({ name }) => name === "docs")?.status).toBe("succeeded");
});

test.each([
  ["cut off", (text) => text.slice(0, 200), "is damaged: it is not JSON"],
  ["of the wrong shape", (text) => text.replace('"ledger":[', '"ledger":[7,'), "is damaged at ledger[0]"],
  ["from a newer version", (text) => text.replace('"version":1', '"version":2'), "has version 2"],
])("a record that is %s is named, and never overwritten", async (_, spoil, problem) => {
  const pipeline = virtualPipeline({ scenario: SYNTAX_ERROR });
  await pipeline.run();
  const path = pipeline.platform.store.locate(recordKey({ job: "nightly", scheduled_at: TICK }));
  const spoilt = spoil(readFileSync(path, "utf8"));
  writeFileSync(path, spoilt);
  await expect(pipeline.run()).rejects.toMatchObject({
    payload: { body: { error: expect.stringContaining(`${path} ${problem}`) } },
  });
  await expect(pipeline.status()).rejects.toThrow(`${path} ${problem}`);
  expect(readFileSync(path, "utf8")).toBe(spoilt);
});

test("whichever state file of a failed run is damaged, a resume names it and leaves it", async () => {
  const failedRun = async () => {
    const pipeline = virtualPipeline({ scenario: SYNTAX_ERROR });
    await pipeline.run();
    return pipeline;
  };
  const keys = (await (await failedRun()).platform.store.list("")).filter((key) =>
    /^(runs|jobs|locks)\//.test(key),
  );
  expect(keys.length).toBeGreaterThan(6);
  for (const key of keys) {
    const { platform, run, logs } = await failedRun();
    await platform.store.write(key, "{cut");
    const ending = await run().catch((error) => error.payload);
    expect(JSON.stringify([ending, logs]), key).toContain(`${key} is damaged`);
    expect((await platform.store.read(key))?.text, key).toBe("{cut");
  }
});

test("a secret in dbt's error reaches no log, event or record", async () => {
  const secret = "hunter2-hunter2";
  const pipeline = virtualPipeline({
    env: { DBT_PASSWORD: secret },
    scenario: { failures: [{ model: "orders", error: `bad login ${secret}` }] },
  });
  await pipeline.run();
  const { store } = pipeline.platform;
  const stored = await Promise.all((await store.list("")).map(async (key) => (await store.read(key))?.text));
  const everything = JSON.stringify([stored, pipeline.logs]);
  expect(everything).toContain("bad login *****");
  expect(everything).not.toContain(secret);
});

test("a Pub/Sub message is read as people send it, or refused with the reason", async () => {
  const read = (text) => parseMessage(Buffer.from(text));
  expect(["", " \n", "null", '\uFEFF{"run_date": null}\r\n'].map(read)).toEqual([{}, {}, {}, {}]);
  expect(() => read("{command: run}")).toThrow("not JSON");
  expect(() => read(" ".repeat(30_000))).toThrow("limit of 24 KB");
  const { send } = virtualPipeline();
  await expect(send({ command: "runn" })).rejects.toThrow(/"runn" is not accepted. Accepted: run, /);
  await expect(send({ date: "2026-01-31" })).rejects.toThrow(/date: unknown key.*run_date/);
  await expect(send({ run_date: "03/04/2026" })).rejects.toThrow("ambiguous");
  await expect(send({ command: "rerun", step: "doc" })).rejects.toThrow("Did you mean docs?");
});
