// What the two freshness steps share: keeping dbt's findings, and putting them into words.

import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { DbtOutcome } from "../../dbt/process/session.ts";
import { messageOf } from "../../lib/errors.ts";
import { maskFields } from "../../lib/mask-fields.ts";
import type { StepContext, StepResult } from "../../runner/step.ts";
import { rebuildBelow } from "../../runs/caveats/record.ts";
import { artifactKey } from "../../runs/keys.ts";
import {
  describeSources,
  type EarlierCheck,
  mergeSources,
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

/** `all` is joined with the run's earlier list, and `artifact` is merged into the run's sources.json. */
export async function saveFreshness(
  context: StepContext,
  earlier: EarlierCheck | undefined,
  all: SourceFreshness[],
  artifact: SourcesArtifact | undefined,
): Promise<void> {
  const { run, services } = context;
  // A rerun builds nothing, so what it finds says nothing about the run's tables.
  if (run.request.step !== undefined) return;
  const { sources, reloaded } = earlier ? mergeSources(earlier, all) : { sources: all, reloaded: [] };
  await rebuildBelow(context, reloaded);
  await writeDocument(services.store, sourcesKey(run), sourcesFormat, { sources });
  if (!artifact) return;
  try {
    const key = artifactKey(run, "sources.json");
    const stored: SourcesArtifact = JSON.parse((await services.store.read(key))?.text ?? '{"results":[]}');
    const results = new Map([...stored.results, ...artifact.results].map((row) => [row.unique_id, row]));
    await services.store.write(
      key,
      JSON.stringify(maskFields({ ...artifact, results: [...results.values()] }, services.redact)),
    );
  } catch (error) {
    context.log({ severity: "WARNING", message: `sources.json was not kept: ${messageOf(error)}` });
  }
}

/** The step itself only warns. What a stale source does to the run follows from its caveat. */
export function freshnessResult(checked: SourceFreshness[]): StepResult {
  const detail = checked.length > 0 ? describeSources(checked) : "No source needs checking";
  return { status: checked.some(needsAttention) ? "warning" : "succeeded", detail };
}
