// The built command line on a DuckDB file. A plain profile needs no dbt.
import { join } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import { expect, test } from "vitest";
import { repository } from "../deploy/support.ts";
import { CLI } from "../support/dbt-project.ts";
import { RunningCommand } from "../support/running-command.ts";

test.each([
  ["select no_such_column", "could not be checked, which would fail a run without waiting,"],
  ["select true union all select false", "could not be checked, which counts as not ready,"],
])("check says whether a run would wait after %s", async (sql, verdict) => {
  const cwd = repository({
    "profiles.yml": { shop: { target: "dev", outputs: { dev: { type: "duckdb", path: "shop.duckdb" } } } },
    "sunup.yml": {
      dbt: { project_dir: ".", executable: "false" },
      late_sources: [{ name: "feed", holds: "tag:feed", ready_when: sql }],
    },
  });
  (await DuckDBInstance.create(join(cwd, "shop.duckdb"))).closeSync();
  const env = { PATH: process.env.PATH };
  const { code, output } = await new RunningCommand(process.execPath, [CLI, "check", "feed"], { cwd, env })
    .finished;
  expect(output).toContain(`feed ${verdict}`);
  expect(code).toBe(1);
});
