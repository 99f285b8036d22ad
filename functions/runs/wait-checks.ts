// Checking waits: in a function where it can query the warehouse, and else in the job.
import pLimit from "p-limit";
import type { Gate } from "../config/waits.ts";
import type { Probe } from "../ports/warehouse.ts";
import type { RunContext } from "./context.ts";
import type { Wait } from "./record.ts";
import { applyProbe, isAbsent, isCheckDue, settingsOf } from "./waits.ts";

export const READINESS_STEP = "readiness";
const PROBES_AT_ONCE = 8;
/** Starting a job takes the workflow dozens of steps, and an execution ends at 100,000. */
const MAX_JOB_CHECKS = 500;

/** Checks the waits, and records what was found. */
export async function checkWaits(
  context: RunContext,
  waits: Wait[],
  check: (settings: Gate) => Promise<Probe> = context.probe,
): Promise<void> {
  const chosen = waits.flatMap((wait) => settingsOf(context.job, wait) ?? []);
  if (chosen.length === 0) return;
  const probes = await pLimit(PROBES_AT_ONCE).map(chosen, async (settings) => ({
    settings,
    probe: await check(settings),
  }));
  await context.update((run, tools) => {
    for (const { settings, probe } of probes) {
      const wait = run.waits.find(({ name }) => name === settings.name);
      if (wait) applyProbe(run, wait, probe, settings, tools);
    }
  });
}

/** The waits that the job should check now, or undefined where a function checks them itself. */
export async function waitsDueInJob(context: RunContext, minPollMs?: number): Promise<Wait[] | undefined> {
  const { run, job, clock } = context;
  const absent = run.waits.filter(isAbsent);
  if (absent.length === 0) return undefined;
  // A warehouse that can't be opened is for the check to report.
  const leastMs = minPollMs ?? (await context.warehouse().catch(() => undefined))?.inJob?.minPollMs;
  if (leastMs === undefined) return undefined;
  const isGated = absent.some(({ kind, state }) => kind === "gate" && state === "waiting");
  return absent.filter((wait) => {
    if (isGated && wait.kind !== "gate") return false;
    if (wait.checked_at === null || wait.checked_at < run.owner.since) return true;
    const poll = settingsOf(job, wait)?.poll;
    const everyMs = Math.max(leastMs, poll?.every.ms ?? 0, (poll?.give_up_after.ms ?? 0) / MAX_JOB_CHECKS);
    return wait.state !== "given-up" && isCheckDue(wait, everyMs, clock.nowMs());
  });
}
