// Real dbt says each thing several times. The report must say it once.
import { expect, test } from "vitest";
import { dbtProject, models, RUN_DATE } from "../support/dbt-project.ts";

test("reports a real night's warnings and errors, each once", async () => {
  const project = await dbtProject({
    files: {
      ...models({ a: [], b: ["a"] }),
      "models/noisy.sql": "{% if execute %}{% do exceptions.warn('Mind the <gap>') %}{% endif %} select 1 as id",
      "tests/warns.sql": "{{ config(severity='warn') }} select * from {{ ref('noisy') }}",
      "tests/fails.sql": "select * from {{ ref('b') }}",
    },
  });
  await project.fail("a", "Exceeded rate limits: too many updates", 1);
  await project.night();
  const { json: report, output } = await project.sunup("report", "--date", RUN_DATE, "--html", "report.html");
  console.log(JSON.stringify(report.causes, null, 1));
  const found = report.causes.flatMap(({ occurrences }) => occurrences);
  expect(found.map(({ node, severity, recovered }) => `${node} ${severity} ${recovered}`).sort(), output).toEqual([
    "model.shop.a error true",
    "model.shop.noisy warning null",
    "null error false",
    "test.shop.fails error false",
    "test.shop.warns warning null",
  ]);
  expect(JSON.stringify(found.find(({ node }) => node === "model.shop.a").log)).toContain("Fault injected in a");
  expect(project.read("../report.html")).toContain("Mind the &lt;gap&gt;");
});
