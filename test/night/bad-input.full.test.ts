import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { dbtProject, model, models } from "../support/dbt-project.ts";
import { arrival, LATE_SOURCE_FILES, LATE_TABLE, lateSource, SENTINEL_TABLE } from "./late-source.ts";
import { expectRun, once } from "./outcome.ts";

function expectRefusal({ code, output }, ...parts) {
  expect(code, output).toBe(2);
  for (const part of parts) expect(output).toMatch(part);
}

test("a wrong key, duration, cron, date, dbt or profile is refused before dbt starts", async () => {
  const project = await dbtProject({ files: model("a") });
  const head = "dbt:\n  project_dir: .\n  profiles_dir: .\n";
  for (const [line, accepted] of [
    ["on_falure: halt", /on_failure/],
    ["retry: { backoff: soon }", /30s/],
    ["schedule: { cron: every night }", /cron/],
  ]) {
    project.write({ "sunup.yml": `${head}${line}\n` });
    expectRefusal(await project.night(), /sunup\.yml\D+4\b/, accepted);
  }
  project.configure();
  expectRefusal(await project.sunup("run", "--date", "2025-02-30"), /2025-02-30/, /YYYY-MM-DD/);
  project.configure({ dbt: { executable: "./no-such-dbt" } });
  expectRefusal(await project.night(), /no-such-dbt/);
  project.configure({ dbt: { profile: "shoop" } });
  expectRefusal(await project.night(), /shoop/);
  project.configure();
  rmSync(join(project.dir, "profiles.yml"));
  expectRefusal(await project.night(), /profiles\.yml/);
  expect(project.dbtCalls()).toEqual([]);
});

test("a mistyped holds or select builds nothing and suggests the name, and the corrected night runs", async () => {
  const project = await dbtProject({
    files: { ...LATE_SOURCE_FILES, ...models({ orders: [], forecast: ["late.projections"] }) },
    sql: LATE_TABLE + SENTINEL_TABLE + arrival(),
  });

  project.configure({ late_sources: [lateSource({ holds: ["source:late.projectoins"] })] });
  expectRefusal(await project.night(), /projectoins/, /Did you mean \S*late\.projections/);
  project.configure({ dbt: { select: ["forecast", "ordres"] } });
  expectRefusal(await project.night(), /ordres/, /Did you mean \S*orders/);
  expect(await project.builds()).toEqual({});

  project.configure({ late_sources: [lateSource()] });
  expectRun(await project.night(), { status: "succeeded" });
  expect(await project.builds()).toEqual(once("orders", "forecast"));
});

test("a project that does not parse fails in dbt's words, whatever an old run_results.json says", async () => {
  const project = await dbtProject({ files: model("a") });
  expect((await project.dbt("build")).code).toBe(0);
  project.write(model("a", ["nowhere"]));

  const night = await project.night();

  expectRun(night, { status: "failed", nodes: { succeeded: 0 } });
  expect(night.stdout).toContain("depends on a node named 'nowhere' which was not found");
  expect(await project.builds()).toEqual(once("a"));
});

test("a damaged or newer state file is named and left as it is", async () => {
  const project = await dbtProject({ files: model("a", ["nowhere"]) });
  await project.night();
  const path = project.paths().find((candidate) => candidate.endsWith("/run.json"));
  const record = project.read(path);
  const calls = project.dbtCalls();

  for (const content of [
    record.slice(0, 40),
    "",
    "{}",
    JSON.stringify({ ...JSON.parse(record), version: 999 }),
  ]) {
    project.write({ [path]: content });
    for (const { code, output } of [await project.night(), await project.sunup("status")]) {
      expect(code, output).not.toBe(0);
      expect(output).toContain(path);
    }
    expect(project.read(path)).toBe(content);
  }
  expect(project.dbtCalls()).toEqual(calls);
});
