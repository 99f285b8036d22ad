import { onTestFinished } from "vitest";
import { type DeployOptions, deploy } from "../../cli/deploy/deploy.ts";
import { GcloudError } from "../../cli/deploy/gcloud.ts";
import { makePlan } from "../../cli/deploy/plan.ts";
import { openSession } from "../../cli/deploy/session.ts";
import { startBigQueryAdmin } from "../stand-ins/bigquery-admin.ts";
import { FakeProject } from "../stand-ins/gcloud.ts";
import { projectIn, repository } from "./support.ts";

/** A repository and a Google Cloud project to deploy it to, with gcloud answered in this process. */
export async function fakeCloud(files = {}) {
  const folder = repository(files);
  const google = new FakeProject();
  const bigQuery = await startBigQueryAdmin();
  onTestFinished(bigQuery.stop);
  const env = { SUNUP_BIGQUERY_ENDPOINT: bigQuery.endpoint };
  const time = { nowMs: Date.parse("2026-01-31T12:00:00Z") };
  const clock = {
    nowMs: () => time.nowMs,
    async sleep(ms) {
      const wakeMs = time.nowMs + ms;
      await new Promise(setImmediate);
      time.nowMs = Math.max(time.nowMs, wakeMs);
    },
  };
  google.nowMs = clock.nowMs;
  const notes: string[] = [];
  const progress = { started() {}, finished() {}, note: (line) => notes.push(line) };
  const gcloud = (command, { cwd = folder, input = "" } = {}) =>
    google.run([...command, `--project=${google.id}`], cwd, input).catch((error) => {
      throw new GcloudError(["gcloud", ...command], `ERROR: ${error.message}`);
    });
  const session = async () => openSession(await projectIn(folder, env), progress, gcloud, clock);
  const plan = async () => makePlan(await projectIn(folder, env), "c0ffee");
  return {
    ...{ folder, google, bigQuery, env, time, notes, session, plan },
    deploy: async (options?: DeployOptions) => deploy(await plan(), await session(), options),
    stored: (key: string) => JSON.parse(google.objects.get(`gs://acme-data-sunup/${key}`)?.text ?? "null"),
    names: (group) => [...google.resources[group].keys()].sort(),
  };
}
