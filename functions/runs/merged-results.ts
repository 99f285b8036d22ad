import { mergeRunResults, parseRunResults, type RunResults } from "../dbt/run-results.ts";
import { messageOf } from "../lib/errors.ts";
import type { Redact } from "../lib/secrets.ts";
import type { Store } from "../ports/store.ts";
import type { BuildState } from "./build-state.ts";
import type { RunContext } from "./context.ts";
import { artifactKey, invocationFolder, type RunName } from "./keys.ts";

/** With `redact`, its secrets are back in place, for dbt to read. */
export async function readInvocationResults(
  store: Store,
  run: RunName,
  key: string,
  redact?: Redact,
): Promise<RunResults | undefined> {
  const text = (await store.read(`${invocationFolder(run, key)}run_results.json`))?.text ?? "";
  return parseRunResults(redact?.restoreJson?.(text) ?? text);
}

/** Writes the run's own run_results.json. A failure is only logged: the ledger is the truth. */
export async function saveMergedResults(
  { run, services, log }: RunContext,
  { plan, ledger }: BuildState,
): Promise<void> {
  try {
    const files = new Map<string, RunResults>();
    for (const { key } of ledger.invocations) {
      const file = await readInvocationResults(services.store, run, key);
      if (file) files.set(key, file);
    }
    await services.store.write(
      artifactKey(run, "run_results.json"),
      JSON.stringify(mergeRunResults(plan, ledger, files)),
    );
  } catch (error) {
    log({ severity: "WARNING", message: `The merged run_results.json was not kept: ${messageOf(error)}` });
  }
}
