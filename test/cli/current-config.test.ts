// The built command line, on what it must refuse or read again. None of this starts dbt.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { CLI } from "../support/dbt-project.ts";
import { modelPipeline, writeFiles } from "../support/model-dbt/pipeline.ts";
import { RunningCommand } from "../support/running-command.ts";

const sunup = (cwd, ...args) =>
  new RunningCommand(process.execPath, [CLI, ...args, "--json"], { cwd, env: { PATH: process.env.PATH } });

function folderWith(files) {
  const cwd = mkdtempSync(join(tmpdir(), "sunup-cli-"));
  onTestFinished(() => rmSync(cwd, { recursive: true, force: true }));
  writeFiles(cwd, files);
  return cwd;
}

test.each(["", ", path: ':memory:'"])(
  "an in-memory DuckDB is refused before anything runs (%#)",
  async (path) => {
    const cwd = folderWith({
      "sunup.yml": `dbt: { project_dir: ., executable: ${process.execPath} }`,
      "dbt_project.yml": "{ name: p, profile: p }",
      "profiles.yml": `p: { target: dev, outputs: { dev: { type: duckdb${path} } } }`,
    });
    expect(await sunup(cwd, "run").finished).toMatchObject({
      code: 2,
      json: { error: expect.stringMatching(/p\.dev .* is an in-memory DuckDB/) },
    });
  },
);

test("the site reads sunup.yml as it is now, and says so when it no longer parses", async () => {
  const cwd = folderWith({ "sunup.yml": "dbt: { project_dir: . }" });
  const server = sunup(cwd, "serve", "--port", "0");
  onTestFinished(async () => {
    server.signal("SIGINT");
    await server.finished;
  });
  await server.printed(/http:[^"]+"/);
  const page = async () => {
    const response = await fetch(`${/http:[^"]+/.exec(server.output)}/?job=hourly`);
    return [response.status, await response.text()];
  };
  expect((await page())[0]).toBe(404);
  writeFiles(cwd, { "sunup.yml": "dbt: { project_dir: . }\njobs: [{ name: hourly, cron: '0 * * * *' }]" });
  expect((await page())[0]).toBe(200);
  writeFiles(cwd, { "sunup.yml": "dbt: { project_dir: . }\nlate_sources: [" });
  expect(await page()).toEqual([400, expect.stringContaining("sunup.yml")]);
});

test("status reports a run from the future, and doesn't take it for the latest", async () => {
  const shop = await modelPipeline({
    project: { models: { a: "select 1 as id" } },
    start: "2099-01-31T09:00:00Z",
  });
  await shop.run();
  expect((await sunup(shop.configDir, "status").finished).json).toMatchObject({
    status: null,
    future_runs: [expect.stringContaining("nightly/2099-01-31T0900Z")],
  });
});
