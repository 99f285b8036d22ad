// The nights on real dbt run the real entry. This one only waits, or exits as it is told.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { childProcessJobs } from "../../cli/local/jobs.ts";
import { livenessOf, pidOf } from "../../cli/local/processes.ts";

const ENTRY = `
import { spawn } from "node:child_process";
import { once } from "node:events";
const { code, leavesChild } = JSON.parse(process.argv[2]);
console.log(JSON.stringify({ message: String((await once(process.stdin, "data"))[0]).trim() }));
if (leavesChild) spawn("/bin/sleep", ["60"], { stdio: "ignore" });
if (code === undefined) await once(process.stdin, "close");
process.exit(code);`;

function openJobs() {
  const root = mkdtempSync(join(tmpdir(), "sunup-jobs-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const env = { NODE_OPTIONS: `--import=data:text/javascript;base64,${btoa(ENTRY)}` };
  const logged = [];
  return { logged, jobs: childProcessJobs(root, {}, env, ({ message }) => logged.push(message)) };
}

test("each job has a process of its own, is told its handle, and is cancelled alone", async () => {
  const { jobs, logged } = openJobs();
  const first = await jobs.start("local", { code: 0 });
  expect([await jobs.finished(first), logged]).toEqual([true, [first]]);
  const second = await jobs.start("local", {});
  expect(pidOf(second)).not.toBe(pidOf(first));

  await jobs.cancel(first);
  expect([await jobs.liveness(first), await jobs.running()]).toEqual(["ended", [second]]);
  await jobs.cancel(second);
  expect([await jobs.finished(second), await jobs.running()]).toEqual([false, []]);
});

test("nothing is left of a failed job's process group", async () => {
  const { jobs } = openJobs();
  const handle = await jobs.start("local", { code: 1, leavesChild: true });
  expect([await jobs.finished(handle), livenessOf(handle, { wholeGroup: true })]).toEqual([false, "ended"]);
});
