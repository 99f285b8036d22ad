// The staged bundle under the real Functions Framework, and the built command line with --cloud.
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { beforeAll, beforeEach, expect, test } from "vitest";
import { stringify } from "yaml";
import { STEPS } from "../../functions/control/registry.ts";
import { CURRENT_RELEASE_KEY, releaseJobName } from "../../functions/gcp/environment.ts";
import { gcsStore } from "../../functions/gcp/store.ts";
import { eventRow } from "../ports/events-contract.ts";
import { publish, query, sunup, until } from "../rehearsal/operator.ts";
import { type Stage, startStage } from "../rehearsal/stage.ts";
import { whyNoPubSub, whyNoStorage } from "../support/emulators.ts";
import { forbidMetadataRequests } from "../support/no-metadata.ts";

const location = { project: "acme-data", region: "europe-west1", name: "staging" };
const config = {
  dbt: { project_dir: "." },
  late_sources: [{ name: "projection", holds: "tag:late", ready_when: "select false" }],
  cloud: location,
};
const obstacle = whyNoPubSub() ?? whyNoStorage();
let stage: Stage;
let configFile: string;
let logs = "";
let deliveries = 0;

forbidMetadataRequests();
beforeEach(({ skip }) => skip(obstacle !== undefined, obstacle));
beforeAll(async () => {
  if (obstacle) return;
  stage = await startStage(location, { onFunctionOutput: (text) => (logs += text), writeIntervalMs: 0 });
  const project = join(stage.folder, "project");
  configFile = join(project, "sunup.yml");
  await mkdir(project);
  await writeFile(configFile, stringify(config));
  await writeFile(join(project, "dbt_project.yml"), "name: acme");
  const job_name = releaseJobName(location, "0123456789ab");
  const command = [process.execPath, join(stage.folder, "functions/dist/job.js")];
  stage.cloudRun.jobs.set(job_name, {
    command,
    cwd: project,
    env: { ...stage.variables, SUNUP_DBT: join(project, "no-dbt") },
  });
  const release = { version: 1, id: "0123456789ab", job_name, commit: null, config };
  await gcsStore(stage.cloud).write(CURRENT_RELEASE_KEY, JSON.stringify(release));
  return async () => {
    await stage.stop();
    expect(stage.metadata.requests).toEqual([]);
  };
}, 900_000);

const post = (name, body, headers = {}) =>
  fetch(stage.functionsUrl + name, {
    method: "POST",
    headers: { "content-type": "application/json", ...headers },
    body: JSON.stringify(body),
  });

/** As Eventarc delivers a message: a CloudEvent in binary mode. Returns the HTTP status. */
async function deliver(name, data, fields = {}) {
  const message = {
    data: data === undefined ? undefined : Buffer.from(data).toString("base64"),
    messageId: `delivery-${++deliveries}`,
    publishTime: "2026-01-31T09:00:00.123456789Z",
    ...fields,
  };
  const headers = {
    "ce-id": message.messageId,
    "ce-type": "google.cloud.pubsub.topic.v1.messagePublished",
    "ce-source": "//pubsub.googleapis.com/projects/acme-data/topics/staging-commands",
    "ce-specversion": "1.0",
  };
  return (await post(name, { message, subscription: "eventarc" }, headers)).status;
}

const replyTo = (id) =>
  until(`${id} is answered`, async () =>
    JSON.parse((await gcsStore(stage.cloud).read(`replies/${id}.json`))?.text ?? "false"),
  );
const errorLogged = (text) =>
  until(`${text} is logged`, () =>
    logs.split("\n").some((line) => line.includes('"ERROR"') && line.includes(text)),
  );
const cli = (...args) => sunup(stage, configFile, ...args);

test("each function step refuses a bad call with 400, and a job step is no function", async () => {
  for (const { name, runtime } of STEPS) {
    const response = await post(name, { run: "nonsense" });
    expect(response.status, name).toBe(runtime === "function" ? 400 : 404);
    if (runtime === "function") expect(await response.json()).toEqual({ error: expect.any(String) });
  }
});

test("a call past the limit is refused", async () => {
  const response = await post("poll", { names: ["x".repeat(2 ** 20)] });
  expect([response.status, await response.text()]).toEqual([400, expect.stringContaining("limit of 1 MB")]);
});

test.each([
  ["{command: run}", "not JSON"],
  ['{"command": "rnu"}', "rnu"],
  ['{"run_date": "01/02/2026"}', "ambiguous"],
  ["x".repeat(30_000), "24 KB"],
])("malformed command %# is acknowledged and reported", async (text, reason) => {
  const before = stage.workflows.executions.length;
  expect(await deliver("trigger", text)).toBe(204);
  const id = `delivery-${deliveries}`;
  expect(await replyTo(id)).toMatchObject({
    outcome: "malformed",
    reply: { message: expect.stringContaining(reason) },
  });
  await errorLogged(`Message ${id} was dropped`);
  expect(stage.workflows.executions).toHaveLength(before);
});

test("a publisher finds the answer under its message's id", async () => {
  expect(await replyTo(await publish(stage, "[]"))).toMatchObject({ version: 1, outcome: "malformed" });
});

test("a command that met an outage is asked for again, and one that was answered is not repeated", async () => {
  const before = stage.workflows.executions.length;
  const again = () => deliver("trigger", '{"mode": "simulate"}', { messageId: "repeated" });
  stage.workflows.failNext("UNAVAILABLE");
  expect([await again(), await again(), await again()]).toEqual([500, 204, 204]);
  const [execution, ...others] = stage.workflows.executions.slice(before);
  expect(others).toEqual([]);
  expect(execution.argument).toMatchObject({ run_date: "2026-01-31", from_scheduler: false });
  await execution.ended;
  expect(execution.state).toBe("SUCCEEDED");
  const { output } = await cli("status", "--mode", "simulate", "--date", "2026-01-31");
  expect(output).toMatchObject({ status: "succeeded", resume_command: expect.stringContaining("--cloud") });
});

test("a tick with no data means the latest run at its publish time", async () => {
  const { executions } = stage.workflows;
  const fields = { attributes: { origin: "scheduler" }, publishTime: "2026-01-20T08:59:59Z" };
  expect(await deliver("trigger", undefined, fields)).toBe(204);
  expect(executions.at(-1).argument).toMatchObject({ run_date: "2026-01-19", from_scheduler: true });
  // This job has no dbt, and its failure must reach the run.
  await executions.at(-1).ended;
  expect((await cli("status", "--date", "2026-01-19")).output.status).toBe("failed");
});

test("the event writer writes an event, drops what is none, and leaves a newer version for later", async () => {
  const row = eventRow({ job: "written" });
  expect(await deliver("write-events", JSON.stringify(row))).toBe(204);
  expect(await deliver("write-events", JSON.stringify({ ...row, version: 2 }))).toBe(500);
  expect(await deliver("write-events", JSON.stringify({ ...row, run_date: "soon" }))).toBe(204);
  expect(await deliver("write-events", "hello")).toBe(204);
  await errorLogged("its run_date is missing or wrong");
  expect(
    await query(stage, "SELECT event_id FROM staging.workflow_run_events WHERE job = 'written'"),
  ).toEqual([[row.event_id]]);
});

test("--cloud exits 2 for a command that the trigger finds wrong", async () => {
  expect(await cli("run", "--job", "hourly")).toEqual({
    code: 2,
    output: { error: expect.stringContaining("hourly") },
  });
});

test("--cloud refuses a command past the limit", async () => {
  expect(await cli("run", "--rebuild", "x".repeat(25_000))).toEqual({
    code: 2,
    output: { error: "The command, with any scenario in it, is larger than the limit of 24 KB." },
  });
});

test("--cloud follows a run to its end, and can cancel it from elsewhere", async () => {
  const selector = ["--mode", "simulate", "--date", "2026-02-01"];
  const following = cli("run", "--scenario", "late-source", ...selector);
  await until("it waits", async () => (await cli("status", ...selector)).output.status === "waiting");
  expect(await cli("cancel", ...selector)).toMatchObject({ code: 0, output: { status: "cancelled" } });
  expect(await following).toMatchObject({ code: 1, output: { reason: "Cancelled by rehearsal." } });
});

test("--cloud releases a source, reruns a step, and reads the run's log and report", async () => {
  const selector = ["--mode", "simulate", "--date", "2026-02-02"];
  const following = cli("run", "--scenario", "source-never-arrives", ...selector);
  await until("it waits", async () => (await cli("status", ...selector)).output.status === "waiting");
  expect((await cli("release", "projection", "--reason", "test", ...selector)).code).toBe(0);
  expect(await following).toMatchObject({
    code: 0,
    output: { status: "degraded", caveats: [{ kind: "missing-source" }] },
  });
  expect(await cli("rerun", "docs", ...selector)).toMatchObject({ code: 0, output: { attempt: 2 } });
  expect((await cli("logs", ...selector)).output).toContainEqual(
    expect.objectContaining({ message: "SUCCESS report" }),
  );
  expect((await cli("report", ...selector)).code).toBe(0);
});

test("--cloud backfills, runs dbt by hand in the job, and answers for drift, history and the watch", async () => {
  const range = ["--from", "2026-01-01", "--to", "2026-01-02", "--select", "orders", "--mode", "simulate"];
  expect(await cli("backfill", ...range)).toMatchObject({ code: 0, output: { status: "succeeded" } });
  // This job has no dbt, so its complaint shows that the request got all the way there.
  const manual = await cli("dbt", "--override", "test", "--", "ls");
  expect([manual.code, JSON.stringify(manual.output)]).toEqual([1, expect.stringContaining("no-dbt")]);
  expect(await cli("drift")).toMatchObject({ code: 0, output: { status: "skipped" } });
  expect((await cli("history")).code).toBe(0);
  expect((await cli("watch")).output).not.toHaveProperty("error");
});
