import { expect, test, vi } from "vitest";
import { dbtProject } from "../support/dbt-project.ts";

/** Each model's seconds and parents. They sleep, so that a busy machine changes little. On two threads: 24 seconds. */
const MODELS = {
  base: [3],
  wide: [7, "base"],
  left: [7, "base"],
  right: [7, "base"],
  report: [7, "wide", "left", "right"],
};

const sleeper = ([seconds, ...parents]) =>
  `${parents.map((parent) => `-- depends_on: {{ ref('${parent}') }}\n`).join("")}select 1 as id where sleep_ms(${seconds * 1000}) is null\n`;

test("after three nights, the fourth night's estimate is within 20% of the time that remained", async () => {
  const project = await dbtProject({
    files: {
      ...Object.fromEntries(
        Object.entries(MODELS).map(([name, model]) => [`models/${name}.sql`, sleeper(model)]),
      ),
      "models/exposures.yml": {
        exposures: [
          { name: "board", type: "dashboard", owner: { name: "Data" }, depends_on: ["ref('report')"] },
        ],
      },
    },
    // A further job makes no docs, whose time would depend on the machine's load.
    config: { dbt: { threads: 2 }, jobs: [{ name: "daily", cron: "0 9 * * *" }] },
  });
  const start = (day) => project.start("run", "--job", "daily", "--date", `2025-06-0${day}`);
  for (const day of [2, 3, 4]) expect((await start(day).finished).code).toBe(0);

  const fourth = start(5);
  await fourth.printed(/START .*base/);
  const seen = await vi.waitUntil(async () => {
    const { json } = await project.sunup("status", "--job", "daily");
    return (json.running.length > 0 || json.nodes.succeeded > 0) && { ...json, atMs: Date.now() };
  }, 120_000);
  const endedAtMs = Date.parse((await fourth.finished).json.ended_at);
  const [saidMs, remainedMs] = [Date.parse(seen.estimate.ready_at) - seen.atMs, endedAtMs - seen.atMs];
  console.log(`The estimate said ${saidMs} ms, and ${remainedMs} ms remained.`);
  expect(Math.abs(saidMs - remainedMs) / remainedMs).toBeLessThan(0.2);
  expect(seen.exposures[0].estimate.ready_at < seen.estimate.ready_at).toBe(true);

  const { nights } = (await project.sunup("history", "--job", "daily")).json;
  expect(nights.map(({ estimate_at_start }) => estimate_at_start !== null)).toEqual([
    true,
    true,
    true,
    false,
  ]);
  expect(nights[0].critical_path.nodes.map(({ name }) => name)).toEqual([
    "base",
    expect.stringMatching(/wide|left|right/),
    "report",
  ]);
});
