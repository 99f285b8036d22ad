import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { queryLock } from "../../cli/local/duckdb/access.ts";
import { localPlatform } from "../../cli/local/platform.ts";
import { loadProject, timeAt } from "../../cli/local/project.ts";
import { workspaceOf } from "../../functions/dbt/workspace.ts";
import { dbtProject } from "../support/dbt-project.ts";

/** A laptop whose dbt is this shell script. */
async function laptop(script) {
  const project = await dbtProject({ files: {} });
  writeFileSync(project.env.SUNUP_DBT, `#!/bin/sh\n${script}\n`);
  const { config, configDir } = loadProject(join(project.dir, "sunup.yml"));
  const setting = { configDir, suppressEffects: false, commandFlags: [] };
  const platform = localPlatform({ ...setting, env: project.env, log: () => {} });
  const stop = new AbortController();
  return {
    root: join(configDir, ".sunup"),
    warehouse: await platform.warehouse(config),
    stop,
    runDbt: (kind, onLine) =>
      platform
        .dbt(workspaceOf(config.dbt, timeAt(0), platform))
        .run({ kind, selection: {} }, { targetPath: configDir, onLine, signal: stop.signal }),
  };
}

test("dbt starts only once a query under way has ended", async () => {
  const { root, runDbt } = await laptop("echo started");
  const happened = [];
  let dbt: unknown;
  await queryLock(root)(async () => {
    dbt = runDbt("freshness", (line) => void happened.push(`freshness ${line}`));
    // This one needs no database, so it goes ahead, and gives the other ample time to.
    await runDbt("list", (line) => void happened.push(`list ${line}`));
    happened.push("query ended");
  });
  await dbt;
  expect(happened).toEqual(["list started", "query ended", "freshness started"]);
});

test("the file is left to a dbt that has not opened it yet", async () => {
  const { warehouse, runDbt, stop } = await laptop("echo started; exec sleep 600");
  const seen = [];
  await runDbt("freshness", async () => {
    seen.push(await warehouse.runningQueries.list());
    stop.abort();
  });
  seen.push(await warehouse.runningQueries.list());
  expect(seen).toEqual([[{ description: expect.stringContaining("warehouse.duckdb") }], []]);
});

test("the mark of a killed process holds nothing up", async () => {
  const { root, warehouse, runDbt } = await laptop("exit 0");
  for (const side of ["dbt", "query"]) {
    mkdirSync(join(root, ".turns", side), { recursive: true });
    writeFileSync(join(root, ".turns", side, "4194999-1-left"), "");
  }
  expect(await warehouse.query({ sql: "select 1 as n", purpose: "poll" })).toEqual([{ n: 1 }]);
  expect((await runDbt("freshness", () => {})).code).toBe(0);
});
