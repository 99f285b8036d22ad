import { existsSync } from "node:fs";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import type { Executions, Jobs } from "../../functions/ports/compute.ts";

const eventually = (check: () => unknown) => vi.waitFor(check, { timeout: 60_000 });

export interface ExecutionsSubject {
  /** Its workflow sleeps for the argument's `seconds`, and then raises if the argument has `fail`. */
  executions: Executions;
  absentId: string;
}

export function executionsContract(open: () => ExecutionsSubject) {
  test.each([false, true])("an execution ends by itself (failing: %s)", async (fail) => {
    const { executions } = open();
    const id = await executions.start({ seconds: 0, fail });
    await eventually(async () => expect(await executions.liveness(id)).toBe("ended"));
    await executions.cancel(id);
  });

  test("starting twice makes two executions, and cancelling ends only the one named", async () => {
    const { executions } = open();
    const first = await executions.start({ seconds: 600, fail: false });
    const second = await executions.start({ seconds: 600, fail: false });
    await executions.cancel(first);
    await eventually(async () => expect(await executions.liveness(first)).toBe("ended"));
    expect(await executions.liveness(second)).toBe("running");
    await executions.cancel(second);
  });

  test("an execution that doesn't exist has ended", async () => {
    const { executions, absentId } = open();
    expect(await executions.liveness(absentId)).toBe("ended");
    await executions.cancel(absentId);
  });
}

export const WAITING_JOB = join(import.meta.dirname, "waiting-job.mjs");

export interface JobsSubject {
  /** Its job runs WAITING_JOB. */
  jobs: Jobs;
  jobName: string;
  absentHandle: string;
}

export function jobsContract(open: () => JobsSubject) {
  async function startWaitingJob() {
    const { jobs, jobName } = open();
    const folder = await mkdtemp(join(tmpdir(), "sunup-job-"));
    onTestFinished(() => rm(folder, { recursive: true }));
    const request = { folder, text: `it's "one" argument, $HOME 🌅` };
    const handle = await jobs.start(jobName, request);
    await eventually(async () =>
      expect(JSON.parse(await readFile(join(folder, "request"), "utf8"))).toEqual(request),
    );
    return { jobs, folder, handle };
  }

  test("a job gets its request, and is running until it exits", async () => {
    const { jobs, folder, handle } = await startWaitingJob();
    expect(await jobs.liveness(handle)).toBe("running");
    expect(await jobs.running()).toEqual([handle]);
    await writeFile(join(folder, "finish"), "");
    await eventually(async () => expect(await jobs.liveness(handle)).toBe("ended"));
    expect(await jobs.running()).toEqual([]);
    await jobs.cancel(handle);
  });

  test("cancelling lets a job handle SIGTERM", async () => {
    const { jobs, folder, handle } = await startWaitingJob();
    await jobs.cancel(handle);
    await eventually(async () => expect(await jobs.liveness(handle)).toBe("ended"));
    expect(existsSync(join(folder, "terminated"))).toBe(true);
  });

  test("a job that doesn't exist has ended", async () => {
    const { jobs, absentHandle } = open();
    expect(await jobs.liveness(absentHandle)).toBe("ended");
    await jobs.cancel(absentHandle);
  });
}
