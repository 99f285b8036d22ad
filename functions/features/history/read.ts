// Reads a job's history. Each run has two documents of its own, so that the cost follows how many are requested.

import pLimit from "p-limit";
import * as z from "zod";
import type { NodeSeconds } from "../../estimate/learn.ts";
import { timingHistoryKey } from "../../estimate/of-run.ts";
import { type TimingHistory, timingHistoryFormat } from "../../estimate/timing-history.ts";
import type { Store } from "../../ports/store.ts";
import { listTicks } from "../../runs/job-state.ts";
import { type RunName, stateKey } from "../../runs/keys.ts";
import { firstReadyAt, summaryKey } from "../../runs/ready-time.ts";
import type { Services } from "../../runs/services.ts";
import { readRun } from "../../runs/update.ts";
import { defineFormat, readDocument } from "../../store/documents.ts";
import { EARLIER_RUNS, RECENT_RUNS, type SlowerModel, slowerModels } from "./slower.ts";
import { type RunSummary, summaryFormat } from "./summary.ts";

export const MAX_RUNS = 1000;
const READS_AT_ONCE = 16;

export const durationsKey = (run: RunName): string => stateKey(run, "durations.json");
export const durationsFormat = defineFormat(1, { seconds: z.record(z.string(), z.number()) });

export interface History {
  job: string;
  /** The runs that have ended, newest first. */
  nights: RunSummary[];
  slower_models: SlowerModel[];
}

export function readSummary(store: Store, run: RunName): Promise<RunSummary | undefined> {
  return readDocument(store, summaryKey(run), summaryFormat);
}

/** Release 0.1.0 gave a ready time also to a run that went on without a source. The run's record knows better. */
async function withTrueReadyTime(services: Services, summary: RunSummary): Promise<RunSummary> {
  if (summary.caveat_count !== undefined || summary.arrivals.every(({ arrived_at }) => arrived_at))
    return summary;
  const run = summary.ready_at ? await readRun(services, summary) : undefined;
  return run ? { ...summary, ready_at: await firstReadyAt(services.store, run) } : summary;
}

/** The node durations of the latest runs that the estimator has learned from, oldest first. */
export async function readDurations(
  store: Store,
  job: string,
  { timings }: TimingHistory,
  limit: number,
): Promise<NodeSeconds[]> {
  const found = await pLimit(READS_AT_ONCE).map(timings.slice(-limit), ({ scheduled_at }) =>
    readDocument(store, durationsKey({ job, scheduled_at }), durationsFormat),
  );
  return found.flatMap((document) => (document ? [document.seconds] : []));
}

export async function readHistory(services: Services, job: string, limit: number): Promise<History> {
  const { store } = services;
  // One more, since the newest may still be under way.
  const scheduledTimes = (await listTicks(services, job)).slice(-limit - 1).reverse();
  const summaries = await pLimit(READS_AT_ONCE).map(scheduledTimes, async (scheduled_at) => {
    const summary = await readSummary(store, { job, scheduled_at });
    return summary && withTrueReadyTime(services, summary);
  });
  const timingHistory = await readDocument(store, timingHistoryKey(job), timingHistoryFormat);
  const durations = timingHistory
    ? await readDurations(store, job, timingHistory, RECENT_RUNS + EARLIER_RUNS)
    : [];
  return {
    job,
    nights: summaries.flatMap((summary) => summary ?? []).slice(0, limit),
    slower_models: slowerModels(durations),
  };
}
