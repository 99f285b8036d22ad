import { execFile, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { runChecks } from "../../cli/commands/doctor/check.ts";
import { gcloudCheck, resourcesCheck, secretsCheck } from "../../cli/commands/doctor/cloud.ts";
import { conformanceCheck, interpreterAnswers } from "../../cli/commands/doctor/conformance.ts";
import { permissionsCheck } from "../../cli/commands/doctor/permissions.ts";
import { destroy } from "../../cli/deploy/destroy.ts";
import { plannedCommands } from "../../cli/deploy/plan.ts";
import { loadProject } from "../../cli/local/project.ts";
import { shellLine } from "../../functions/lib/text.ts";
import { installFakeGcloud } from "../stand-ins/gcloud.ts";
import { fakeCloud } from "./fake-cloud.ts";
import { config, scratchFolder, writeTree } from "./support.ts";

const run = promisify(execFile);
const CLI = join(import.meta.dirname, "../../dist/cli.js");
const PYTHON = join(import.meta.dirname, "../../.venv/bin/python");

/** The command and its flags' names, so that the twenty functions are checked as two. */
function shapeOf(argv: string[]): string {
  const flags = argv.filter((word) => word.startsWith("--")).map((flag) => flag.replace(/=.*/s, ""));
  const words = argv.filter((word) => /^[a-z-]+$/.test(word) && !/^(--|sunup)/.test(word));
  return [...words, ...flags].join(" ");
}

test("gcloud's own parser accepts every kind of command that is planned or run", async ({ skip }) => {
  skip(spawnSync("sh", ["-c", "command -v gcloud"]).status !== 0, "gcloud is not installed");
  const settings = {
    env: { LIST: "a,b" },
    secrets: { SLACK_BOT_TOKEN: "slack" },
    secret_files: { "/keys/bq.json": "slack" },
  };
  const cloud = await fakeCloud({
    "sunup.yml": config(settings, { site: { operators: ["ops@example.com"] } }),
  });
  cloud.google.resources.secrets.set("slack", {});
  const planned = plannedCommands(await cloud.plan());
  await cloud.deploy();
  const bin = scratchFolder();
  onTestFinished((await installFakeGcloud(cloud.google, bin)).stop);
  const platform = { env: { ...cloud.env, PATH: `${bin}:${process.env.PATH}` } };
  const subject = { project: loadProject(join(cloud.folder, "sunup.yml")), platform, checksCloud: true };
  await runChecks(
    [gcloudCheck, secretsCheck, resourcesCheck, permissionsCheck, conformanceCheck],
    subject,
    () => {},
  );
  expect(cloud.google.calls.map((call) => call.slice(0, 2).join(" "))).toContain("workflows run");
  writeTree(cloud.folder, { "sunup.yml": config({}, { retention: 0, schedule: { cron: "5 9 * * *" } }) });
  await cloud.deploy();
  cloud.time.nowMs += 8 * 86_400_000;
  await cloud.deploy();
  await destroy(await cloud.session());

  const all = [...cloud.google.calls.map((call) => ["gcloud", ...call]), ...planned];
  const lines = [...new Map(all.map((argv) => [shapeOf(argv), shellLine(argv)])).values()];
  const wrong = "gcloud pubsub topics create t --no-such-flag";
  const cwd = scratchFolder();
  writeFileSync(
    join(cwd, "commands.json"),
    JSON.stringify([...lines, wrong].map((line) => ({ command_string: line }))),
  );
  const env = {
    PATH: process.env.PATH,
    HOME: cwd,
    CLOUDSDK_CONFIG: cwd,
    CLOUDSDK_CORE_CHECK_GCE_METADATA: "false",
    CLOUDSDK_CORE_DISABLE_USAGE_REPORTING: "true",
    CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK: "true",
  };
  const { stdout } = await run("gcloud", ["meta", "lint-gcloud-commands", "--commands-file=commands.json"], {
    cwd,
    env,
    maxBuffer: 2 ** 28,
  });
  const results = JSON.parse(stdout);
  expect(results).toHaveLength(lines.length + 1);
  const refused = results
    .filter(({ success }) => !success)
    .map((result) => [result.command_string, result.error_message]);
  expect(refused).toEqual([[wrong, expect.anything()]]);
});

test("the command line plans, fails, resumes, repeats, checks and destroys through a gcloud executable", async () => {
  const { folder, google, env } = await fakeCloud();
  const bin = scratchFolder();
  onTestFinished((await installFakeGcloud(google, bin)).stop);
  const sunup = async (line: string, PATH = `${bin}:${process.env.PATH}`) => {
    const options = { cwd: folder, env: { ...env, PATH, HOME: folder, SUNUP_DBT: "/no/dbt" } };
    const { stdout, code = 0 } = await run(
      process.execPath,
      [CLI, ...line.split(" "), "--json"],
      options,
    ).catch((error) => error);
    return { code, ...JSON.parse(stdout) };
  };

  const plan = await sunup("deploy --plan", "");
  expect(new Set(plan.commands.map(([program]) => program))).toEqual(new Set(["gcloud"]));
  expect(await sunup("deploy", "")).toMatchObject({
    code: 2,
    error: expect.stringContaining("gcloud is not on the PATH"),
  });

  google.before = (line) => {
    if (line.startsWith("workflows deploy")) throw new Error("INVALID_ARGUMENT");
  };
  expect(await sunup("deploy")).toMatchObject({
    code: 1,
    error: expect.stringContaining("INVALID_ARGUMENT"),
  });
  const hiccups = ["Workflows service agent does not exist"];
  google.before = (line) => {
    if (line.startsWith("workflows deploy") && hiccups.length > 0) throw new Error(hiccups.pop());
  };
  expect(await sunup("deploy")).toMatchObject({
    code: 0,
    release: plan.release,
    applied: [
      "workflow sunup",
      "release sunup-current",
      "schedule sunup-run-nightly",
      "schedule sunup-watch",
    ],
  });
  expect(await sunup("deploy")).toMatchObject({ code: 0, applied: [] });

  const doctor = async () =>
    Object.fromEntries((await sunup("doctor --cloud")).checks.map((check) => [check.name, check]));
  const answers = await interpreterAnswers();
  google.workflowResult = JSON.stringify(answers);
  expect(await doctor()).toMatchObject({
    "dbt and its profile": { status: "failed" },
    warehouse: { status: "skipped" },
    resources: { status: "ok" },
    permissions: { status: "ok" },
    "workflow engine": { status: "ok" },
  });
  google.workflowResult = JSON.stringify({ ...answers, range: [1, 2] });
  google.resources["scheduler jobs"].get("sunup-watch").state = "PAUSED";
  expect(await doctor()).toMatchObject({
    resources: { status: "warning", fix: expect.stringContaining("resume sunup-watch") },
    "workflow engine": { status: "failed", detail: "range: Google gives [1,2], and the interpreter [1,2,3]" },
  });
  const dbt = "sunup-dbt@acme-data.iam.gserviceaccount.com";
  google.bindings.delete(`projects acme-data serviceAccount:${dbt} roles/bigquery.dataEditor`);
  google.denied.add(`${dbt} pubsub.topics.publish`);
  const { permissions } = await doctor();
  expect(permissions.detail.split("\n")).toEqual([
    `${dbt} lacks bigquery.tables.create on project acme-data`,
    `${dbt} lacks bigquery.tables.updateData on project acme-data`,
    `${dbt} lacks pubsub.topics.publish on topic sunup-events`,
  ]);
  expect(permissions.fix).toContain(
    `gcloud projects add-iam-policy-binding acme-data --condition=None --member=serviceAccount:${dbt} --role=roles/bigquery.dataEditor`,
  );
  google.delete("functions", "sunup-poll");
  expect((await doctor()).resources).toMatchObject({
    status: "failed",
    detail: "missing: function sunup-poll",
  });

  expect(await sunup("destroy")).toMatchObject({ code: 2, error: expect.stringContaining("add --yes") });
  expect(await sunup("destroy --yes")).toMatchObject({ code: 0 });
  expect([
    ...google.resources.functions.keys(),
    ...google.resources.workflows.keys(),
    ...[...google.bindings].filter((binding) => !binding.endsWith(".serviceAgent")),
  ]).toEqual([]);
});

test("the dataset waits for an account that BigQuery doesn't know yet", async () => {
  const { bigQuery, deploy } = await fakeCloud();
  const userByEmail = "sunup-events@acme-data.iam.gserviceaccount.com";
  bigQuery.newAccounts.add(userByEmail);
  await deploy();
  expect(bigQuery.newAccounts.size).toBe(0);
  expect(bigQuery.resources.get("datasets/sunup").access).toContainEqual({ role: "WRITER", userByEmail });
});

test.each([
  ["the pipeline's name", " sunup \r", 0, "The history is still in"],
  ["yes", "yes\r", 1, "Nothing was removed."],
  ["Ctrl-C", "\x03", 1, "Nothing was removed."],
  ["Ctrl-D", "\x04", 1, "Nothing was removed."],
])("destroy asks on a terminal, and is answered with %s", async (_answer, keys, status, verdict) => {
  const cloud = await fakeCloud();
  await cloud.deploy();
  const bin = scratchFolder();
  onTestFinished((await installFakeGcloud(cloud.google, bin)).stop);
  const onTerminal = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
  const child = spawn(PYTHON, ["-c", onTerminal, process.execPath, CLI, "destroy"], {
    cwd: cloud.folder,
    env: { ...cloud.env, PATH: `${bin}:${process.env.PATH}`, HOME: cloud.folder },
  });
  let screen = "";
  child.stdout.setEncoding("utf8").on("data", (text) => {
    const hadAsked = screen.includes("Type sunup to go on");
    screen += text;
    if (!hadAsked && screen.includes("Type sunup to go on")) child.stdin.write(keys);
  });
  const [code] = await once(child, "close");
  expect([code, screen]).toEqual([status, expect.stringContaining(verdict)]);
  expect(cloud.names("workflows")).toEqual(status === 0 ? [] : ["sunup"]);
});
