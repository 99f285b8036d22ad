// Whether a report would say anything, found without making it.

import { hasWarnings } from "../../dbt/process/logs.ts";
import { loadBuildState } from "../../runs/build-state.ts";
import { listCaveats } from "../../runs/caveats/list.ts";
import type { RunContext } from "../../runs/context.ts";
import { invocationFolder, runId } from "../../runs/keys.ts";
import { commandFor } from "../../status/view.ts";
import { buildOccurrences } from "./occurrences.ts";

async function hasSomethingToReport({ run, config, services: { store } }: RunContext): Promise<boolean> {
  const statuses = [
    ...Object.values(run.steps),
    ...Object.values(run.claims).map(({ answer }) => answer),
  ].map((state) => state?.status);
  if (run.halt || statuses.includes("failed") || statuses.includes("warning")) return true;
  if (run.request.was === "failed" || run.request.was === "cancelled" || run.request.was === "degraded")
    return true;
  if (run.waits.some(({ state }) => state === "given-up" || state === "released")) return true;
  const buildState = await loadBuildState(store, run);
  if (buildState && listCaveats(run, buildState, config).length > 0) return true;
  if (buildOccurrences(run, buildState?.ledger.invocations ?? [], buildState?.liveKey).length > 0)
    return true;
  for (const { key } of run.invocations)
    if (await hasWarnings(store, invocationFolder(run, key))) return true;
  return false;
}

/** The report's page, where the site has an address and shows this run. */
export function reportUrl({ run, config }: RunContext): string | undefined {
  const site = run.mode === "prod" ? config.site?.url : undefined;
  return site && `${site}/runs/${runId(run)}/report`;
}

/** The summary's line. When it can't tell, it links, rather than fail the summary. */
export async function reportLine(context: RunContext): Promise<string | undefined> {
  const isWorthReading = await hasSomethingToReport(context).catch(() => true);
  const where = reportUrl(context) ?? commandFor(context, "report");
  return isWorthReading ? `Warnings and errors: ${where}` : undefined;
}
