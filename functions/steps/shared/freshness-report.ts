// What the two freshness steps share: keeping dbt's findings, and putting them into words.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { DbtOutcome } from "../../dbt/process/session.ts";
import { messageOf } from "../../lib/errors.ts";
import type { StepContext, StepResult } from "../../runner/step.ts";
import { artifactKey } from "../../runs/keys.ts";
import {
  describeSources,
  needsAttention,
  type SourceFreshness,
  type SourcesArtifact,
  sourcesFormat,
  sourcesKey,
} from "../../runs/sources.ts";
import { writeDocument } from "../../store/documents.ts";

export async function readSourcesArtifact({ targetPath }: DbtOutcome): Promise<SourcesArtifact | undefined> {
  return readFile(join(targetPath, "sources.json"), "utf8")
    .then(JSON.parse)
    .catch(() => undefined);
}

/** `all` replaces the run's list, and `artifact` is merged into the run's sources.json. */
export async function saveFreshness(
  context: StepContext,
  all: SourceFreshness[],
  artifact: SourcesArtifact | undefined,
): Promise<void> {
  const { run, services } = context;
  await writeDocument(services.store, sourcesKey(run), sourcesFormat, { sources: all });
  if (!artifact) return;
  try {
    const key = artifactKey(run, "sources.json");
    const earlier: SourcesArtifact = JSON.parse((await services.store.read(key))?.text ?? '{"results":[]}');
    const results = new Map([...earlier.results, ...artifact.results].map((row) => [row.unique_id, row]));
    await services.store.write(
      key,
      services.redact(JSON.stringify({ ...artifact, results: [...results.values()] })),
    );
  } catch (error) {
    context.log({ severity: "WARNING", message: `sources.json was not kept: ${messageOf(error)}` });
  }
}

/** A stale source doesn't stop the build: yesterday's rows are better than no tables. */
export function freshnessResult(checked: SourceFreshness[]): StepResult {
  const detail = checked.length > 0 ? describeSources(checked) : "No source needs checking";
  return { status: checked.some(needsAttention) ? "warning" : "succeeded", detail };
}
