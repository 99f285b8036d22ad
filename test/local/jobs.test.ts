// One process takes jobs in turn. The nights on real dbt run the real entry; this one only speaks its protocol.
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { READY_FOR_NEXT } from "../../cli/local/job-host.ts";
import { childProcessJobs } from "../../cli/local/jobs.ts";
import { pidOf, processLives } from "../../cli/local/processes.ts";

const ENTRY = `
import { createInterface } from "node:readline";
const take = (line) => {
  const { ends } = JSON.parse(line);
  if (ends === "well") console.log(${JSON.stringify(READY_FOR_NEXT)});
  if (ends === "badly") process.exit(1);
};
take(process.argv[2]);
for await (const line of createInterface(process.stdin)) take(line);
process.exit(0);`;

function openJobs() {
  const env = { NODE_OPTIONS: `--import=data:text/javascript;base64,${btoa(ENTRY)}` };
  const jobs = childProcessJobs(mkdtempSync(join(tmpdir(), "sunup-jobs-")), {}, env, () => {});
  async function run(ends) {
    const handle = await jobs.start("local", { ends });
    return { handle, succeeded: await jobs.finished(handle) };
  }
  return { jobs, run };
}

test("a job that has ended stays ended, and can't be cancelled, while its process runs the next", async () => {
  const { jobs, run } = openJobs();
  const first = await run("well");
  const second = await jobs.start("local", { ends: "never" });
  expect([first.succeeded, pidOf(second)]).toEqual([true, pidOf(first.handle)]);

  await jobs.cancel(first.handle);
  expect([await jobs.liveness(first.handle), await jobs.running()]).toEqual(["ended", [second]]);

  const beside = await run("badly");
  expect(pidOf(beside.handle)).not.toBe(pidOf(second));
  await jobs.cancel(second);
  expect([beside.succeeded, await jobs.finished(second)]).toEqual([false, false]);
});

test("no process is left once the command is done", async () => {
  const { jobs, run } = openJobs();
  const { handle } = await run("well");
  expect(processLives(handle)).toBe(true);
  await jobs.release();
  expect(processLives(handle)).toBe(false);
});
