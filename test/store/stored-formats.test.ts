// test/fixtures/store-v1.json is a store as this format's first release wrote it, by key: a good night with a
// retry and a wait, then one that failed twice. Every later release must open it, so it is never regenerated.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { readLog } from "../../functions/dbt/process/logs.ts";
import { lateSource, virtualPipeline } from "../support/virtual-pipeline.ts";

test("a stored run, its ledger, history, events and log still open, and the failed night resumes", async () => {
  const pipeline = virtualPipeline({
    start: "2026-02-01T12:00:00Z",
    config: { late_sources: [lateSource("projection")] },
  });
  const { store } = pipeline.platform;
  for (const [key, text] of Object.entries(JSON.parse(readFileSync("test/fixtures/store-v1.json", "utf8"))))
    await store.write(key, text);

  expect(await pipeline.status({ run_date: "2026-01-31" })).toMatchObject({
    status: "succeeded",
    path: "partial_plus_projection",
    nodes: { planned: 7, succeeded: 7 },
    failures: [{ name: "orders", class: "transient", recovered: true }],
  });
  expect(await pipeline.events("2026-01-31")).toContainEqual(
    expect.objectContaining({ type: "run.finished", status: "succeeded" }),
  );
  const { value: chunk } = await readLog(
    store,
    "artifacts/nightly/2026-01-31T0900Z/invocations/1-build-1-1/",
  ).next();
  expect(chunk.lines[0].message).toBe("SUCCESS stg_customers");
  expect(await pipeline.status()).toMatchObject({
    status: "failed",
    attempt: 2,
    failures: [{ name: "revenue", final: true }],
  });

  expect(await pipeline.run()).toMatchObject({ status: "succeeded" });
  expect(pipeline.built).toEqual(["revenue", "report"]);
  // An estimate needs the stored history, and a subscriber that can't read its documents logs a warning.
  expect(
    (await pipeline.events())
      .filter(({ type, occurred_at }) => type === "estimate.changed" && occurred_at > "2026-02-01T12")
      .some(({ metadata }) => metadata.ready_at),
  ).toBe(true);
  expect(pipeline.logs.filter(({ severity }) => severity !== "INFO")).toEqual([]);
});
