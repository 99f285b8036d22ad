import { DateTime } from "luxon";
import { expect, test } from "vitest";
import { dbtProject, model } from "../support/dbt-project.ts";
import { statusWhen } from "./late-source.ts";
import { expectRun, UNAVAILABLE } from "./outcome.ts";

// dbt lays its batches out by the real clock. The third day is older than the lookback window.
const DAYS = [6, 5, 4, 3, 2, 1].map((ago) => DateTime.utc().minus({ days: ago }).toISODate());
const OLD_DAY = DAYS[2];

function batchedProject(config = {}) {
  return dbtProject({
    config,
    files: {
      "models/events.sql": `{{ config(event_time='day') }} select cast(unnest(['${DAYS.join("', '")}']) as timestamp) as day`,
      "models/daily.sql": `{{ config(materialized='incremental', incremental_strategy='microbatch', event_time='day', batch_size='day', begin='${DAYS[0]}') }}
        select day from {{ ref('events') }}
        where {{ fault(model.batch.event_time_start.strftime('%Y-%m-%d') if model.batch else 'no batch') }}`,
      ...model("total", ["daily"]),
    },
  });
}

async function expectNoHole(project) {
  expect(await project.query("select cast(day as date) as day from analytics.daily order by 1")).toEqual(
    DAYS.map((day) => ({ day })),
  );
  expect(await project.query("select read from analytics.total")).toEqual([{ read: String(DAYS.length) }]);
  expect(await project.builds()).toMatchObject({ events: 1, total: 1 });
}

test("a failed batch is retried alone, also when its retry fails and under a full refresh", async () => {
  const project = await batchedProject({ dbt: { full_refresh: true } });
  await project.fail(OLD_DAY, UNAVAILABLE, 2);

  expectRun(await project.night(), {
    status: "succeeded",
    failures: [{ unique_id: "model.shop.daily", class: "transient", recovered: true }],
  });
  await expectNoHole(project);
  expect(await project.attempts()).toMatchObject({ [DAYS[1]]: 1, [OLD_DAY]: 3, [DAYS[3]]: 1 });
});

test("a batch that halted the night is filled by the resume", async () => {
  const project = await batchedProject();
  await project.fail(OLD_DAY, "Access Denied: Table events", 1);

  const night = await project.night();
  expectRun(night, {
    status: "failed",
    failures: [{ class: "permanent", message: expect.stringContaining("Access Denied") }],
  });

  expectRun(await project.night(), { status: "succeeded" });
  await expectNoHole(project);
});

test("a kill between batches leaves no hole", async () => {
  const project = await batchedProject();
  await project.hang(OLD_DAY);
  const night = project.startNight();
  await night.printed(`Fault injected in ${OLD_DAY}`);
  await statusWhen(project, night, (run) => run.nodes.succeeded === 1);
  await project.killEverything();

  expectRun(await project.night(), { status: "succeeded" });
  await expectNoHole(project);
});
