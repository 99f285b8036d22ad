import { expect, test } from "vitest";
import { dbtProject, model, models, RUN_DATE } from "../support/dbt-project.ts";
import {
  arrival,
  LATE_SOURCE_FILES,
  LATE_TABLE,
  landedRows,
  lateSource,
  SENTINEL_TABLE,
  statusWhen,
  waiting,
} from "./late-source.ts";
import { expectRun, once } from "./outcome.ts";

const PATIENT = { every: "1s", give_up_after: "10m" };
const SOON = { every: "1s", give_up_after: "2s" };

function waitingProject(source = {}) {
  return dbtProject({
    files: { ...LATE_SOURCE_FILES, ...models({ early: [], late: ["early", "late.projections"] }) },
    config: { late_sources: [lateSource(source)] },
    sql: LATE_TABLE + SENTINEL_TABLE,
  });
}

test("on_give_up: fail ends the night with the early half built", async () => {
  const project = await waitingProject({ poll: SOON, on_give_up: "fail" });
  await project.query(`insert into late.runs values ('${RUN_DATE}', null, 3); ${landedRows(1, 3)}`);

  expectRun(await project.night(), {
    status: "failed",
    path: "partial_only",
    nodes: { succeeded: 1, unbuilt: 1 },
  });
  expect(await project.builds()).toEqual(once("early"));
});

test("on_give_up: publish goes on without the models, build uses what is there, and an arrival is caught up on", async () => {
  const project = await waitingProject();
  project.write(model("best_effort", ["early"], "tags=['vendor']"));
  project.configure({
    late_sources: [
      lateSource({ poll: SOON, on_give_up: "publish" }),
      { name: "vendor", holds: ["tag:vendor"], ready_when: "select false", poll: SOON, on_give_up: "build" },
    ],
  });

  expectRun(await project.night(), {
    status: "degraded",
    path: "partial_only",
    nodes: { succeeded: 2, unbuilt: 1 },
  });
  expect(await project.builds()).toEqual(once("early", "best_effort"));

  await project.query(arrival());
  const again = await project.night();
  expect(again.json, again.output).toMatchObject({ nodes: { succeeded: 3, unbuilt: 0 } });
  expect(await project.builds()).toEqual(once("early", "best_effort", "late"));
});

test("a gate holds everything, a node below two sources waits for both, and release opens one", async () => {
  const project = await waitingProject();
  const opened = (name) => `select count(*) > 0 from late.opened where name = '${name}' and day = @run_date`;
  const open = (name) => project.query(`insert into late.opened values ('${name}', '${RUN_DATE}')`);
  await project.query("create table late.opened (name text, day date)");
  project.write({
    ...model("vendor", [], "tags=['vendor']"),
    ...model("weekly", [], "tags=['weekly']"),
    ...model("below_both", ["vendor", "late"]),
  });
  project.configure({
    gates: [{ name: "export", ready_when: opened("export"), poll: PATIENT }],
    late_sources: [
      lateSource(),
      { name: "vendor", holds: ["tag:vendor"], ready_when: opened("vendor"), poll: PATIENT },
      {
        name: "weekly",
        holds: ["tag:weekly"],
        ready_when: "select false",
        expected_days: ["sun"],
        poll: PATIENT,
      },
    ],
  });
  const night = project.startNight();
  const waitingWith = (built) =>
    statusWhen(project, night, (run) => run.status === "waiting" && run.nodes.succeeded >= built);

  await waitingWith(0);
  expect(await project.builds()).toEqual({});
  await open("export");
  await waitingWith(2);
  expect(await project.builds()).toEqual(once("early", "weekly"));
  await open("vendor");
  await waitingWith(3);
  expect(await project.builds()).toEqual(once("early", "weekly", "vendor"));

  const release = await project.sunup(
    "release",
    "projection",
    "--reason",
    "The job is down today",
    "--date",
    RUN_DATE,
  );
  expect(release.code, release.output).toBe(0);
  const { code, output } = await night.finished;
  expect(code, output).toBe(0);
  expect(await project.builds()).toEqual(once("early", "weekly", "vendor", "late", "below_both"));
  expect((await project.sunup("events", "--date", RUN_DATE)).stdout).toContain("The job is down today");
});

test("cancel stops a waiting night, and the next day's night supersedes it once it is resumed", async () => {
  const project = await waitingProject();
  const first = project.startNight();
  await waiting(project, first);
  const cancel = await project.sunup("cancel", "--date", RUN_DATE);
  expect(cancel.code, cancel.output).toBe(0);
  expectRun(await first.finished, { status: "cancelled" });

  const resumed = project.startNight();
  await waiting(project, resumed);
  expect(await project.builds()).toEqual(once("early"));
  await project.query(arrival("2025-06-11"));
  expectRun(await project.sunup("run", "--date", "2025-06-11"), { status: "succeeded", path: "full_build" });
  expectRun(await resumed.finished, { status: "cancelled" });

  const older = await project.night();
  expect(older.code, older.output).not.toBe(0);
  expect(older.output).toContain("--rebuild");
  expect(await project.builds()).toEqual({ early: 2, late: 1 });
});
