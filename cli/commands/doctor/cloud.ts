import { readCurrentRelease } from "../../../functions/gcp/release.ts";
import { count, listSome } from "../../../functions/lib/text.ts";
import { DEPLOY_RECORD_KEY, deployRecordFormat, liveMarker } from "../../../functions/store/deploy-record.ts";
import { readDocument } from "../../../functions/store/documents.ts";
import { keyOf } from "../../../infra/resource.ts";
import { exists, pendingResources } from "../../deploy/changes.ts";
import { hasAllTables } from "../../deploy/dataset.ts";
import { createSecretAdvice, missingApis, namedSecrets } from "../../deploy/deploy.ts";
import { isNotFound } from "../../deploy/gcloud.ts";
import { namesIn, takeInventory } from "../../deploy/inventory.ts";
import { makePlan } from "../../deploy/plan.ts";
import { deployProject, requireCloud } from "../../deploy/project.ts";
import { openSession, type Session } from "../../deploy/session.ts";
import { describeRelease } from "../../deploy/stage-image.ts";
import type { Check, DoctorContext, Verdict } from "./check.ts";

const DEPLOY = "Run `sunup deploy`.";

export function sessionOf({ project, platform }: DoctorContext): Session {
  return openSession(
    { cloud: requireCloud(project), env: platform.env },
    { started() {}, finished() {}, note() {} },
  );
}

export const releaseCheck: Check = {
  name: "release",
  fix: "Run `sunup deploy --plan` to see what a deploy would do.",
  async run({ project, platform, checksCloud }) {
    if (!project.config.cloud && !checksCloud) return undefined;
    const { faults, notes, stored, recipe } = await describeRelease(deployProject(project, platform.env));
    if (faults.length > 0) return { status: "failed", detail: faults.join("\n") };
    if (notes.length > 0) return { status: "warning", detail: notes.join("\n") };
    return {
      status: "ok",
      detail: `${stored.id}, with ${recipe.dbt.kind === "pinned" ? "sunup's pinned dbt" : `dbt from ${recipe.dbt.file}`}`,
    };
  },
};

export const gcloudCheck: Check = {
  name: "gcloud",
  fix: "Run `gcloud auth login`, and check cloud.project.",
  async run(subject) {
    if (!subject.checksCloud || !subject.project.config.cloud) return undefined;
    const session = sessionOf(subject);
    // The one question that a project answers before any API is enabled.
    await missingApis(session);
    return { status: "ok", detail: `reaches ${session.cloud.project}` };
  },
};

export const secretsCheck: Check = {
  name: "secrets",
  needs: [gcloudCheck.name],
  fix: "Run `gcloud services enable secretmanager.googleapis.com`, and give yourself roles/secretmanager.viewer.",
  async run(subject) {
    const { gcloud, cloud } = sessionOf(subject);
    const names = namedSecrets(requireCloud(subject.project));
    if (names.length === 0) return undefined;
    const fixes = names.map(async (name) => {
      try {
        const state = await gcloud([
          "secrets",
          "versions",
          "describe",
          "latest",
          `--secret=${name}`,
          "--format=value(state)",
        ]);
        if (/enabled/i.test(state)) return [];
        return [
          `printf %s "$VALUE" | gcloud secrets versions add ${name} --data-file=- --project=${cloud.project}`,
        ];
      } catch (error) {
        if (isNotFound(error)) return [createSecretAdvice(name, cloud.project)];
        throw error;
      }
    });
    const fix = (await Promise.all(fixes)).flat();
    if (fix.length === 0)
      return { status: "ok", detail: `${count(names.length, "secret")}, each with a value` };
    return {
      status: "failed",
      detail: `${count(fix.length, "secret")} with no usable value`,
      fix: fix.join("\n"),
    };
  },
};

export const resourcesCheck: Check = {
  name: "resources",
  needs: [gcloudCheck.name],
  fix: "Run `sunup deploy --force`.",
  async run(subject): Promise<Verdict> {
    const session = sessionOf(subject);
    const { gcloud, cloud, store, clock } = session;
    const project = deployProject(subject.project, subject.platform.env);
    const apis = await missingApis(session);
    if (apis.length > 0) return { status: "failed", detail: `not enabled: ${listSome(apis)}`, fix: DEPLOY };
    const record = await readDocument(store, DEPLOY_RECORD_KEY, deployRecordFormat);
    const marker = liveMarker(record, clock.nowMs());
    if (marker) return { status: "skipped", detail: `${marker.by} is deploying` };
    if (!record) return { status: "failed", detail: `${cloud.name} has not been deployed`, fix: DEPLOY };

    const [inventory, live] = await Promise.all([takeInventory(gcloud, cloud), readCurrentRelease(store)]);
    const { resources, release } = await makePlan(project, live.commit);
    // What only this machine's edits call for is not missing: it was never deployed.
    const expected = [
      ...resources.filter((resource) => record.resources[keyOf(resource)]),
      { kind: "job", name: live.job_name } as const,
    ];
    const lost = new Set(expected.filter((id) => exists(id, inventory) === false).map(keyOf));
    if (lost.size > 0) return { status: "failed", detail: `missing: ${listSome([...lost])}`, fix: DEPLOY };
    for (const { name, dataset } of resources) {
      if (dataset && !(await hasAllTables(gcloud, cloud, dataset)))
        throw new Error(`a table of the dataset ${name} is missing`);
    }
    const paused = await gcloud([
      "scheduler",
      "jobs",
      "list",
      `--location=${cloud.region}`,
      "--filter=state=PAUSED",
      "--format=value(name)",
    ]);
    const stopped = resources.find(({ kind, name }) => kind === "schedule" && namesIn(paused).has(name));
    if (stopped) {
      const fix = `gcloud scheduler jobs resume ${stopped.name} --location=${cloud.region} --project=${cloud.project}`;
      return { status: "warning", detail: `the schedule ${stopped.name} is paused`, fix };
    }
    const pending = pendingResources(resources, inventory, record.resources);
    if (pending.length === 0)
      return { status: "ok", detail: `release ${live.id} is live, and is what you have here` };
    const detail = `release ${live.id} is live. Deploying ${release.stored.id} from here would make ${count(pending.length, "change")}`;
    return { status: "warning", detail, fix: DEPLOY };
  },
};
