import { expect, test } from "vitest";
import { dbtProject, model, models, RUN_DATE } from "../support/dbt-project.ts";
import { expectRun, once, UNAVAILABLE } from "./outcome.ts";

test("a transient fault at the 55th of 60 models builds the first 54 once", async () => {
  const names = Array.from({ length: 60 }, (_, index) => `m${index + 1}`);
  const chain = Object.fromEntries(names.map((name, index) => [name, index ? [names[index - 1]] : []]));
  const project = await dbtProject({ files: models(chain) });
  await project.fail("m55", UNAVAILABLE, 1);

  expectRun(await project.night(), {
    status: "succeeded",
    nodes: { planned: 60, succeeded: 60, failed: 0, unbuilt: 0 },
    failures: [{ unique_id: "model.shop.m55", class: "transient", recovered: true }],
  });
  expect(await project.builds()).toEqual(once(...names));
  expect(await project.attempts()).toEqual({ ...once(...names), m55: 2 });
});

test("a syntax error is tried once, and after the fix only what changed or is missing is built", async () => {
  const project = await dbtProject({
    files: {
      ...models({
        base: [],
        edited: ["base"],
        below_edited: ["edited"],
        untouched: ["base"],
        blocked: ["broken"],
      }),
      "models/broken.sql": `{{ config(meta={'owner': 'Finance'}) }}
        selec 503 as "Connection reset by peer" from {{ ref('base') }} where {{ fault('broken') }}`,
    },
  });

  const failed = await project.night();

  expectRun(failed, {
    status: "failed",
    nodes: { planned: 6, succeeded: 4, failed: 1, unbuilt: 1 },
    failures: [{ unique_id: "model.shop.broken", class: "permanent", recovered: false }],
  });
  expect((await project.attempts()).broken).toBe(1);
  for (const part of [
    "models/broken.sql",
    "Finance",
    "syntax error",
    "blocked",
    `sunup run --date ${RUN_DATE}`,
  ]) {
    expect(failed.output).toContain(part);
  }

  project.write({
    ...model("broken", ["base"]),
    "models/edited.sql": "select 2 as id from {{ ref('base') }}",
  });
  expectRun(await project.night(), { status: "succeeded", nodes: { succeeded: 6, failed: 0, unbuilt: 0 } });
  expect(await project.builds()).toEqual({
    ...once("base", "untouched", "broken", "blocked"),
    edited: 2,
    below_edited: 2,
  });
});

test("five copies started together build each model once, and a sixth afterwards does nothing", async () => {
  const project = await dbtProject({ files: models({ a: [], b: ["a"], c: ["b"] }) });

  const copies = await Promise.all(Array.from({ length: 5 }, () => project.night()));

  for (const { code, output } of copies) expect(code, output).toBe(0);
  expect(copies.map(({ json }) => json.status)).toContain("succeeded");
  expect(await project.attempts()).toEqual(once("a", "b", "c"));
  expect(await project.builds()).toEqual(once("a", "b", "c"));

  const calls = project.dbtCalls();
  expectRun(await project.night(), { status: "succeeded" });
  expect(project.dbtCalls()).toEqual(calls);
});
