// What the release left unfinished must resume on real dbt. See test/fixtures/release-0.1.0/README.md.
import { expect, test } from "vitest";
import { expectRun, once } from "../night/outcome.ts";
import { nodesRunSince, restoreFixture } from "../support/frozen-release.ts";

test("the degraded night builds only what the late source held, once it has arrived", async () => {
  const project = await restoreFixture("degraded-night");
  await project.query(`insert into late.runs values ('2025-06-10', '2025-06-10 12:00', 3);
    insert into late.projections select '2025-06-10', * from range(3)`);

  expectRun(await project.night(), { status: "succeeded", attempt: 2, nodes: { planned: 6, succeeded: 6 } });
  expect(await project.builds()).toEqual(once("forecast", "report"));
  expect(nodesRunSince(project, "degraded-night")).toEqual({ "2025-06-10": ["forecast", "report"] });
  expect(
    await project.query(
      "select day::text as day, profiles::int as profiles from analytics.report order by 1",
    ),
  ).toEqual([
    { day: "2025-06-09", profiles: 3 },
    { day: "2025-06-10", profiles: 3 },
  ]);
});

test("the backfill resumes at the model that failed, and appends no date twice", async () => {
  const project = await restoreFixture("backfill");
  await project.query("update raw.rates set rate = '0.5'");

  const range = ["--from", "2025-06-06", "--to", "2025-06-08", "--select", "daily_orders", "revenue"];
  expectRun(await project.sunup("backfill", ...range), { status: "succeeded", job: "backfill-c59d14bd" });
  expect(await project.builds()).toEqual({ daily_orders: 1, revenue: 2 });
  expect(nodesRunSince(project, "backfill")).toEqual({
    "2025-06-07": ["revenue"],
    "2025-06-08": ["daily_orders", "revenue"],
  });
  expect(await project.query("select day::text as day from analytics.daily_orders order by 1")).toEqual(
    ["2025-06-06", "2025-06-07", "2025-06-08", "2025-06-09"].map((day) => ({ day })),
  );
});
