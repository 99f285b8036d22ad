// Lets dbt evaluate `source_status:fresher` for a list of sources that sunup has chosen.
import { mkdtemp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Selection } from "../../config/dbt.ts";
import type { Manifest } from "../manifest.ts";

export const SOURCE_STATUS = "source_status";
const TIME = "2000-01-01T00:00:00Z";

export function usesSourceStatus(
  { select = [], exclude = [], selector }: Selection,
  { selectors = {} }: Pick<Manifest, "selectors">,
): boolean {
  const terms = [...select, ...exclude];
  // The manifest holds each selector with those that it refers to written out.
  const chosen = Object.entries(selectors).filter(([name, entry]) =>
    selector
      ? name === selector
      : terms.includes(`selector:${name}`) || (terms.length === 0 && entry.default),
  );
  return (
    terms.some((term) => term.includes(`${SOURCE_STATUS}:`)) ||
    JSON.stringify(chosen).includes(`"${SOURCE_STATUS}"`)
  );
}

function sourcesJson(ids: string[]): string {
  const schema = "https://schemas.getdbt.com/dbt/sources/v3.json";
  return JSON.stringify({
    metadata: {
      dbt_schema_version: schema,
      dbt_version: "1.0.0",
      generated_at: TIME,
      invocation_id: "sunup",
      env: {},
    },
    elapsed_time: 0,
    results: ids.map((unique_id) => ({
      ...{
        unique_id,
        status: "pass",
        max_loaded_at: TIME,
        snapshotted_at: TIME,
        max_loaded_at_time_ago_in_s: 0,
      },
      ...{ criteria: {}, adapter_response: {}, timing: [], thread_id: "", execution_time: 0 },
    })),
  });
}

/** dbt takes a source for fresher when the sources.json in its target folder has it, and the one in `stateDir` lacks it. */
export async function writeSourceState(
  workDir: string,
  fresher: string[],
): Promise<{ stateDir: string; current: string }> {
  const stateDir = await mkdtemp(join(workDir, "sources-"));
  const current = join(stateDir, "current.json");
  await writeFile(join(stateDir, "sources.json"), sourcesJson([]));
  await writeFile(current, sourcesJson(fresher));
  return { stateDir, current };
}
