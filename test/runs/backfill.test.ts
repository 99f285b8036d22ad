import { expect, test } from "vitest";
import { connectionsTo } from "../../cli/local/connections.ts";
import { lateSource, virtualPipeline } from "../support/virtual-pipeline.ts";

const BACKFILL = { command: "backfill", from: "2026-01-01", to: "2026-01-03", select: "a" };
const ONE_MODEL = { models: { a: [] } };

test("it stops at a failed date, resumes there, and tells nobody", async () => {
  const pipeline = virtualPipeline({ scenario: ONE_MODEL, config: { late_sources: [lateSource("p")] } });
  const { dbt } = pipeline.platform;
  const [dates, excluded] = [[], []];
  pipeline.platform.dbt = (workspace) => ({
    projectPath: "simulated",
    run(command, io) {
      if (command.kind === "build") dates.push(workspace.env.SUNUP_RUN_DATE);
      pipeline.scenario.failures = dates.length === 2 ? [{ model: "a", error: "Syntax error: x" }] : [];
      if (command.kind === "list" && command.selection.select?.includes("a"))
        excluded.push(command.selection.exclude);
      return dbt(workspace).run(command, io);
    },
  });
  expect([(await pipeline.run(BACKFILL)).status, (await pipeline.run(BACKFILL)).status]).toEqual([
    "failed",
    "succeeded",
  ]);
  expect(dates).toEqual(["2026-01-01", "2026-01-02", "2026-01-02", "2026-01-03"]);
  expect(excluded).not.toEqual([]);
  for (const terms of excluded) expect(terms).toContain("resource_type:snapshot");
  await pipeline.run(BACKFILL);
  expect(pipeline.built).toHaveLength(3);
  const { billedSteps } = await pipeline.run({ ...BACKFILL, label: "again" });
  expect(pipeline.built).toHaveLength(6);
  // The longest backfill must leave half of Workflows' steps for retries and waits.
  expect((billedSteps / 3) * 200).toBeLessThan(50_000);

  await expect(pipeline.status()).rejects.toThrow("no run yet");
  expect(await pipeline.platform.store.list("latest/")).toEqual([]);
  const [job] = await pipeline.platform.store.folders("runs/");
  const types = (await pipeline.events("2026-01-01", job)).map(({ type }) => type);
  expect(types).toContain("backfill.run.finished");
  expect(types.filter((type) => !type.startsWith("backfill."))).toEqual([]);
});

test("it lets the night go first", async () => {
  let backfill;
  const pipeline = virtualPipeline({
    scenario: ONE_MODEL,
    connect(platform) {
      const real = connectionsTo(platform, platform.jobs);
      const post = async (request) => {
        // Between two of the night's dbt processes, when the lock is free.
        if (request.url.endsWith("/assess") && !backfill) {
          backfill = pipeline.run(BACKFILL);
          while (!pipeline.logs.some(({ message }) => message.includes("goes before a backfill")))
            await platform.clock.sleep(0);
        }
        return real.post(request);
      };
      return { ...real, post };
    },
  });
  expect([(await pipeline.run()).status, (await backfill).status]).toEqual(["succeeded", "succeeded"]);
  expect(
    pipeline.logs.filter(({ message }) => message === "SUCCESS a").map(({ run }) => run.slice(0, 7)),
  ).toEqual(["nightly", "backfil", "backfil", "backfil"]);
});

test.each([
  [{ from: "2026-01-05" }, "before it begins"],
  [{ from: "2020-01-01" }, "limit of 200"],
  [{ to: "2026-02-01" }, "in the future"],
  [{ select: [] }, "must name what to build"],
])("it refuses %j", async (keys, message) => {
  await expect(virtualPipeline().send({ ...BACKFILL, ...keys })).rejects.toThrow(message);
});
