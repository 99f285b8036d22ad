import { expect, onTestFinished, test } from "vitest";
import { workflowExecutions } from "../../functions/gcp/executions.ts";
import { cloudRunJobs, ownJobHandle } from "../../functions/gcp/jobs.ts";
import { startCloudRun } from "../stand-ins/cloud-run.ts";
import { startWorkflows } from "../stand-ins/workflows.ts";
import { forbidMetadataRequests } from "../support/no-metadata.ts";

const cloud = { project: "acme-data", region: "us-central1", name: "sunup" };
const JOB = "sunup-job-aaaaaaaaaaaa";

forbidMetadataRequests();

async function openWorkflows() {
  const api = await startWorkflows(cloud, () => new Promise(() => {}));
  onTestFinished(api.stop);
  return { api, executions: workflowExecutions({ ...cloud, endpoints: { workflows: api.endpoint } }) };
}

async function openCloudRun(...jobNames) {
  const api = await startCloudRun(cloud);
  onTestFinished(api.stop);
  for (const name of jobNames) {
    api.jobs.set(name, { command: ["/bin/sh", "-c", "env; exec sleep 600"], cwd: "/", env: {} });
  }
  return { api, jobs: cloudRunJobs({ ...cloud, endpoints: { run: api.endpoint } }) };
}

test("an execution's state is unknown unless Google says running or ended", async () => {
  const { api, executions } = await openWorkflows();
  const id = await executions.start({});
  const expected = {
    QUEUED: "running",
    CANCELLED: "ended",
    UNAVAILABLE: "unknown",
    STATE_UNSPECIFIED: "unknown",
    PAUSED: "unknown",
  };
  for (const [state, liveness] of Object.entries(expected)) {
    api.executions[0].state = state;
    expect(await executions.liveness(id), state).toBe(liveness);
  }
});

test("a look-up is repeated when that may help, and is unknown when it fails", async () => {
  const workflows = await openWorkflows();
  const run = await openCloudRun(JOB);
  for (const [api, port, id] of [
    [workflows.api, workflows.executions, await workflows.executions.start({})],
    [run.api, run.jobs, await run.jobs.start(JOB, {})],
  ]) {
    api.failNext("RESOURCE_EXHAUSTED", "UNAVAILABLE");
    expect(await port.liveness(id)).toBe("running");
    api.failNext("PERMISSION_DENIED");
    expect(await port.liveness(id)).toBe("unknown");
    api.failNext("PERMISSION_DENIED");
    await expect(port.cancel(id)).rejects.toThrow();
  }
});

test("a start is never repeated, since the first may have worked", async () => {
  const workflows = await openWorkflows();
  const run = await openCloudRun(JOB);
  for (const { api } of [workflows, run]) api.failNext("UNAVAILABLE");
  await expect(workflows.executions.start({})).rejects.toThrow();
  await expect(run.jobs.start(JOB, {})).rejects.toThrow();
  expect([workflows.api.requests.length, run.api.requests.length]).toEqual([1, 1]);
});

test("an argument that Workflows would refuse is refused first", async () => {
  const { api, executions } = await openWorkflows();
  await expect(executions.start({ reason: "é".repeat(16_000) })).rejects.toThrow("32,013 bytes");
  expect(api.requests).toEqual([]);
});

test("running jobs are found on every page and in every release, but not in another pipeline", async () => {
  const others = ["etl", "sunup-staging-job-aaaaaaaaaaaa", "sunup-job-x-job-aaaaaaaaaaaa"];
  const { api, jobs } = await openCloudRun(JOB, ...others, "sunup-job-bbbbbbbbbbbb");
  const ours = [await jobs.start(JOB, {}), await jobs.start("sunup-job-bbbbbbbbbbbb", {})];
  for (const name of others) await jobs.start(name, {});
  for (let newer = 0; newer < 3; newer++) {
    await jobs.cancel(await jobs.start(JOB, {}));
    await api.executions.at(-1).ended;
  }
  expect(await jobs.running()).toEqual(ours);
  const variables = Object.fromEntries(api.executions[0].output.map((line) => line.split("=")));
  expect(ownJobHandle(variables)).toBe(ours[0]);
  api.failNext("PERMISSION_DENIED");
  await expect(jobs.running()).rejects.toThrow();
});
