// In the cloud a run's artifacts are in a bucket, and the image has no tool to read one.
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { StepContext } from "../../runner/step.ts";
import { artifactKey } from "../../runs/keys.ts";

const ARTIFACTS = ["manifest", "run_results", "sources", "catalog"];

/** Gives `work` the variables that lead to copies of them. One that doesn't exist yet has an empty path. */
export async function withLocalArtifacts(
  { run, services }: StepContext,
  work: (variables: Record<string, string>) => Promise<void>,
): Promise<void> {
  const folder = await mkdtemp(join(tmpdir(), "sunup-step-"));
  try {
    const variables: Record<string, string> = { SUNUP_ARTIFACTS_DIR: folder };
    for (const name of ARTIFACTS) {
      const path = join(folder, `${name}.json`);
      const exists = await services.store.download(artifactKey(run, `${name}.json`), path);
      variables[`SUNUP_${name.toUpperCase()}_FILE`] = exists ? path : "";
    }
    await work(variables);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
