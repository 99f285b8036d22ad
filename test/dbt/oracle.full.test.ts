// The property test trusts test/support/dbt-oracle.ts. This holds that oracle against real dbt.
import fc from "fast-check";
import { expect, test } from "vitest";
import { arbitraryGraph, oneBuild } from "../support/dbt-oracle.ts";
import { dbtProject } from "../support/dbt-project.ts";

const GRAPHS = 8;

test("the oracle agrees with dbt build on generated graphs", async () => {
  // The graphs share one project, each under its own prefix, since a dbt process is slow to start.
  const files = {};
  const unitTests = [];
  const tables = [];
  const expected = {};
  for (const [number, graph] of fc
    .sample(arbitraryGraph, { seed: 7, numRuns: GRAPHS, unbiased: true })
    .entries()) {
    const ids = Object.keys(graph).filter((id) => graph[id].type !== "source");
    const nameOf = (id) => `g${number}_${graph[id].name.split(".").at(-1)}`;
    const fails = (id) =>
      graph[id].materialized !== "ephemeral" &&
      (ids.indexOf(id) + number) % (graph[id].type === "model" ? 9 : 3) === 0;
    const refTo = (id) =>
      graph[id].type === "source" ? `source('raw', '${nameOf(id)}')` : `ref('${nameOf(id)}')`;
    tables.push(
      ...Object.keys(graph)
        .filter((id) => !ids.includes(id))
        .map((id) => ({ name: nameOf(id) })),
    );
    for (const id of ids) {
      const { type, parents, materialized } = graph[id];
      const dependsOn = parents.map((parent) => `-- depends_on: {{ ${refTo(parent)} }}\n`).join("");
      if (type === "test") files[`tests/${nameOf(id)}.sql`] = `${dependsOn}select 1 as id where ${fails(id)}`;
      if (type === "model") {
        // A model with a unit test has to fail in its build, and not already in its test.
        const hook = fails(id) ? `, post_hook="select error('broken')"` : "";
        files[`models/${nameOf(id)}.sql`] =
          `{{ config(materialized='${materialized}'${hook}) }}\n${dependsOn}select 1 as id`;
      }
      if (type === "unit_test") {
        const given = graph[parents[0]].parents.map((parent) => ({
          input: refTo(parent),
          format: "sql",
          rows: "select 1 as id",
        }));
        unitTests.push({
          name: nameOf(id),
          model: nameOf(parents[0]),
          given,
          expect: { rows: [{ id: fails(id) ? 2 : 1 }] },
        });
      }
    }
    for (const [id, status] of Object.entries(oneBuild(graph, ids, fails))) {
      if (graph[id].materialized !== "ephemeral") expected[nameOf(id)] = status;
    }
  }
  files["models/schema.yml"] = {
    sources: [{ name: "raw", tables }],
    unit_tests: unitTests,
  };

  const project = await dbtProject({ files });
  await project.dbt("build", "--target-path", "plain");
  const { results } = JSON.parse(project.read("plain/run_results.json"));
  const actual = results
    .filter(({ unique_id }) => !unique_id.startsWith("operation."))
    .map(({ unique_id, status }) => [unique_id.split(".").at(-1), status === "pass" ? "success" : status]);
  expect(Object.fromEntries(actual)).toEqual(expected);
  expect(new Set(Object.values(expected))).toEqual(new Set(["success", "error", "fail", "skipped"]));
});
