// What Google Cloud would show only on a first deploy, or when the deployed code first needs a secret.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { gcloudFor } from "../../cli/deploy/gcloud.ts";
import { describePipeline } from "../../cli/deploy/pipeline.ts";
import { describeRelease } from "../../cli/deploy/stage-image.ts";
import { computeResources } from "../../infra/compute.ts";
import { config, projectIn, repository } from "./support.ts";

async function resourcesOfKind(kind) {
  const secrets = { HIGHTOUCH_API_KEY: "for-syncs", DBT_ENV_SECRET_X: "for-dbt" };
  const project = await projectIn(repository({ "sunup.yml": config({ secrets }) }));
  const pipeline = describePipeline(project, await describeRelease(project), null, "");
  return computeResources({ ...pipeline, siteMembers: [] }).filter((resource) => resource.kind === kind);
}

const flagsOf = ({ configure }) => configure.flatMap(({ command }) => command);

test("the site gets its secrets as variables, and a function as files", async () => {
  const [[site], [trigger]] = [await resourcesOfKind("service"), await resourcesOfKind("function")];
  expect(flagsOf(site)).toContain("--set-secrets=HIGHTOUCH_API_KEY=for-syncs:latest");
  expect(flagsOf(trigger)).toContain("--set-secrets=/sunup-secrets/HIGHTOUCH_API_KEY/value=for-syncs:latest");
  expect(flagsOf(trigger).join(" ")).toContain("SUNUP_MOUNTED_SECRETS=HIGHTOUCH_API_KEY");
});

test("one function is deployed before the others start", async () => {
  const functions = await resourcesOfKind("function");
  const unhindered = functions.filter(({ needs }) => !needs.includes("function sunup-start"));
  expect(unhindered.map(({ name }) => name)).toEqual(["sunup-start"]);
});

test.each([
  "Could not build the function due to a missing permission on the build service account.",
  "Permission denied on secret: projects/1/secrets/slack-token/versions/latest",
])("a role that was only just granted is waited for: %s", async (reason) => {
  const folder = repository({});
  const script = `#!/bin/sh\nif [ -e tried ]; then echo done; else : > tried; echo "ERROR: ${reason}" >&2; exit 1; fi\n`;
  writeFileSync(join(folder, "gcloud"), script, { mode: 0o755 });
  expect(await gcloudFor("acme", { PATH: folder }, 1)(["functions", "deploy"], { cwd: folder })).toBe(
    "done\n",
  );
});
