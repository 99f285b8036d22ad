// The built command line, in a folder that holds only a config: none of this needs dbt.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { CLI } from "../support/dbt-project.ts";
import { RunningCommand } from "../support/running-command.ts";

function sunupWith(files = {}) {
  const cwd = mkdtempSync(join(tmpdir(), "sunup-cli-"));
  onTestFinished(() => rmSync(cwd, { recursive: true, force: true }));
  for (const [name, text] of Object.entries({ "sunup.yml": "dbt: { project_dir: . }", ...files }))
    writeFileSync(join(cwd, name), text);
  const env = { PATH: process.env.PATH };
  return (line) =>
    new RunningCommand(process.execPath, [CLI, ...line.split(" "), "--json"], { cwd, env }).finished;
}

// On the real clock, these ten models would take ten minutes.
test("a simulated backfill runs on the virtual clock", async () => {
  const backfill = await sunupWith()(
    "backfill --from 2025-1-1 --to 2025/01/02 --select orders --mode simulate",
  );
  expect(backfill, backfill.output).toMatchObject({
    code: 0,
    json: { status: "succeeded", dates: [{ run_date: "2025-01-01" }, { run_date: "2025-01-02" }] },
  });
});

test.each([
  ["status --date 03/04/2026", {}, /^Bad option --date: "03\/04\/2026" .*ambiguous/],
  ["run --scenario s.yml", { "s.yml": `description: ${"x".repeat(25_000)}` }, /limit of 24 KB/],
  ["run --scenario s.yml", { "s.yml": "steps: { doc: { error: x } }" }, /^s.yml: steps: .*Did you mean docs/],
])("%s is refused with the place and the cause (%#)", async (line, files, message) => {
  const { code, json } = await sunupWith(files)(line);
  expect(json.error).toMatch(message);
  expect(code).toBe(2);
});
