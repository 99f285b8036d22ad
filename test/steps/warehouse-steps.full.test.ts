import { expect, test } from "vitest";
import { dbtProject, model } from "../support/dbt-project.ts";

const SNAPSHOT = `{% snapshot prices %}{{ config(unique_key='id', strategy='check', check_cols='all') }}
  select 1 as id{% endsnapshot %}`;

test("two nights of real dbt: monitoring builds apart, and the clean-up knows what each table was", async () => {
  const project = await dbtProject({
    files: {
      ...model("staged"),
      ...model("orders", ["staged"], "alias='Order_Facts'"),
      ...model("spend", ["staged"], "tags=['monitoring']"),
      ...model("seasonal", [], "enabled=false"),
      ...model("retired"),
      ...model("events", [], "materialized='incremental'"),
      "models/sources.yml": {
        sources: [{ name: "loader", schema: "analytics", tables: [{ name: "feed" }] }],
      },
      "snapshots/prices.sql": SNAPSHOT,
    },
    sql: "create schema analytics; create table analytics.feed (id int); create table analytics.seasonal (id int);",
    config: {
      docs: { enabled: false },
      monitoring: { select: "+tag:monitoring" },
      cleanup: { orphans: { schemas: "analytics", older_than: "0s", drop: true } },
    },
  });
  const stepOf = ({ json }, name) => json.steps.find((step) => step.name === name);

  const first = await project.sunup("run", "--date", "2025-06-10");
  expect(first.json, first.output).toMatchObject({ status: "succeeded", nodes: { planned: 5 } });
  expect(stepOf(first, "monitoring").detail).toBe("1 of 1 node done");
  expect(stepOf(first, "cost-checks").detail).toMatch(/^[\d.]+s of query time\. Models: /);
  expect(stepOf(first, "orphaned-tables").detail).toBe("No orphaned tables.");
  expect(await project.builds()).toMatchObject({ staged: 1, spend: 1 });

  const ephemeral = "materialized='ephemeral'";
  project.write({
    ...model("retired", [], ephemeral),
    ...model("events", [], ephemeral),
    "snapshots/prices.sql": "",
  });
  await project.fail("spend", "The monitoring model broke");
  const second = await project.sunup("run", "--date", "2025-06-11");
  expect([second.code, second.json.status], second.output).toEqual([0, "degraded"]);
  expect(stepOf(second, "monitoring").detail).toMatch(
    /^0 of 1 node done; failed: spend .*The monitoring model broke/,
  );
  expect(stepOf(second, "orphaned-tables").detail).toBe(
    "3 orphaned tables. Kept: analytics.events (it was materialized as incremental), " +
      "analytics.prices (it was a snapshot), analytics.retired (its age is unknown).",
  );
});
