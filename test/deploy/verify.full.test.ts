// `deploy --verify` and `check --cloud` on the built command line: a stand-in gcloud in front of the rehearsal's stage.
import { join } from "node:path";
import { beforeAll, beforeEach, expect, test } from "vitest";
import { deploy, query } from "../rehearsal/operator.ts";
import { type Stage, startStage } from "../rehearsal/stage.ts";
import { FakeProject, installFakeGcloud } from "../stand-ins/gcloud.ts";
import { createDataset } from "../support/emulated-cloud.ts";
import { whyNoPubSub, whyNoStorage } from "../support/emulators.ts";
import { forbidMetadataRequests } from "../support/no-metadata.ts";
import { RunningCommand } from "../support/running-command.ts";
import { config, dbtProject, profiles, writeTree } from "./support.ts";

const CLI = join(import.meta.dirname, "../../dist/cli.js");
const location = { project: "acme-data", region: "us-central1", name: "sunup" };
const obstacle = whyNoPubSub() ?? whyNoStorage();
const google = new FakeProject();
let stage: Stage;
let folder: string;

const settings = (more = {}) => ({
  "sunup.yml": config(
    { env: { LOGIN: "none" } },
    {
      gates: [{ name: "loaded", ready_when: "select count(*) > 0 from billing.loads where day = @run_date" }],
      ...more,
    },
  ),
});

function sunup(line: string) {
  const env = { ...stage.variables, USER: "tester", PATH: `${stage.folder}/bin:${process.env.PATH}` };
  return new RunningCommand(process.execPath, [CLI, ...line.split(" "), "--json"], { cwd: folder, env })
    .finished;
}

forbidMetadataRequests();
beforeEach(({ skip }) => skip(obstacle !== undefined, obstacle));
beforeAll(async () => {
  if (obstacle) return;
  stage = await startStage(location, { onFunctionOutput() {}, writeIntervalMs: 0 });
  const gcloud = await installFakeGcloud(google, join(stage.folder, "bin"));
  // Only the profile says that the data is in another project than the pipeline.
  const target = { type: "bigquery", project: "acme-warehouse", dataset: "analytics", location: "EU" };
  const login = { method: "oauth-secrets", token: "{{ env_var('LOGIN', 'none') }}" };
  folder = writeTree(join(stage.folder, "project"), {
    ...dbtProject(),
    ...settings(),
    "profiles.yml": profiles({ ...target, ...login, api_endpoint: stage.bigQueryEmulator }),
  });
  // The stand-in gcloud only records commands, so the stage is given each release when gcloud is.
  google.before = (line) =>
    line.startsWith("storage cp release.json") && deploy(stage, join(folder, "sunup.yml"));
  return async () => {
    await Promise.all([gcloud.stop(), stage.stop()]);
    expect(stage.metadata.requests).toEqual([]);
  };
}, 900_000);

test("--verify passes after a dry run of the new release, which builds nothing", async () => {
  const { code, json, output } = await sunup("deploy --verify");
  expect({ code, ...json }, output).toMatchObject({ code: 0, verified: true });
  expect(stage.workflows.executions.map(({ argument }) => argument)).toMatchObject([{ mode: "dry-run" }]);
  expect(new Set(stage.cloudRun.executions.map(({ job }) => job))).toEqual(
    new Set([`sunup-job-${json.release}`]),
  );
  await expect(query(stage, "SELECT * FROM `acme-warehouse.analytics.orders`")).rejects.toThrow();
});

test("check --cloud asks the warehouse that the release does", async () => {
  const check = () => sunup("check loaded --cloud --date 2026-01-31");
  await createDataset(stage.bigQueryEmulator, "acme-warehouse", "billing");
  await query(stage, "CREATE TABLE `acme-warehouse.billing.loads` (day DATE)");
  expect(await check()).toMatchObject({ code: 1, json: { state: "not-ready" } });
  await query(stage, "INSERT INTO `acme-warehouse.billing.loads` VALUES (DATE '2026-01-31')");
  expect(await check()).toMatchObject({ code: 0, json: { state: "ready" } });
});

test("--verify fails when any step of the dry run does", async () => {
  writeTree(folder, settings({ aws_costs: { table: "billing.absent", delivery_column: "loaded_at" } }));
  const { code, json, output } = await sunup("deploy --verify");
  expect({ code, ...json }, output).toMatchObject({ code: 1, verified: false });
  expect(output).toContain("billing.absent");
});
