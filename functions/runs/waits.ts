// The life of a wait: how it begins, and what a probe, a deadline or a person does to it.
import { DateTime } from "luxon";
import type { JobSettings } from "../config/job-settings.ts";
import { WEEKDAYS } from "../config/values.ts";
import type { Gate } from "../config/waits.ts";
import { gateId } from "../dbt/caveat.ts";
import { UsageError } from "../lib/errors.ts";
import { formatDuration, suggestion } from "../lib/text.ts";
import { isoTime } from "../ports/clock.ts";
import type { Probe } from "../ports/warehouse.ts";
import type { RunRecord, Wait } from "./record.ts";
import type { Change } from "./update.ts";

export const WAIT_STEPS = { gate: "gates", source: "late-sources" } as const;

/** Whether the nodes that it holds may not be built. */
export function isClosed({ state, on_give_up }: Wait): boolean {
  return state === "waiting" || (state === "given-up" && on_give_up !== "build");
}

/** Whether its data is still missing, whatever the run has decided to do about that. */
export function isAbsent({ state }: Wait): boolean {
  return state === "waiting" || state === "given-up" || state === "released";
}

export function failsTheRun({ state, on_give_up }: Wait): boolean {
  return state === "given-up" && on_give_up === "fail";
}

export function closedSources(run: RunRecord): string[] {
  return run.waits.filter((wait) => wait.kind === "source" && isClosed(wait)).map(({ name }) => name);
}

export function settingsOf(job: JobSettings, wait: Wait): Gate | undefined {
  return (wait.kind === "gate" ? job.gates : job.lateSources).find(({ name }) => name === wait.name);
}

/** The waits of a new attempt. What has arrived stays arrived, and what the run went on without isn't waited for again. */
export function beginWaits(job: JobSettings, runDate: string, earlier: Wait[], now: string): Wait[] {
  const day = WEEKDAYS[DateTime.fromISO(runDate).weekday - 1];
  const all = [
    ...job.gates.map((gate) => ({ ...gate, kind: "gate" as const, on_give_up: "fail" as const })),
    ...job.lateSources.map((source) => ({ ...source, kind: "source" as const })),
  ];
  return all.map(({ name, kind, on_give_up, expected_days, poll }): Wait => {
    const before = earlier.find((wait) => wait.name === name && wait.kind === kind);
    if (before && before.state !== "waiting" && before.state !== "idle" && !failsTheRun(before))
      return before;
    const isExpected = expected_days.some((expected) => expected === day);
    return {
      name,
      kind,
      on_give_up,
      state: isExpected ? "waiting" : "idle",
      detail: isExpected ? "not checked yet" : `not expected on ${day}`,
      since: before?.since ?? now,
      deadline: isoTime(Date.parse(now) + poll.give_up_after.ms),
      checked_at: null,
      settled_at: null,
      delayed: before?.delayed ?? false,
    };
  });
}

export function isCheckDue(wait: Wait, everyMs: number, nowMs: number): boolean {
  // A poll that comes a moment early must not put the check off by a whole interval.
  const dueMs = wait.checked_at === null ? 0 : Date.parse(wait.checked_at) + everyMs * 0.9;
  return nowMs >= Math.min(dueMs, Date.parse(wait.deadline));
}

export function changeWait(
  run: RunRecord,
  wait: Wait,
  state: Wait["state"],
  detail: string,
  { now, emit }: Change,
): void {
  if (wait.state === state && wait.detail === detail) return;
  if (state === "arrived" && !isClosed(wait) && run.ledger.length > 0)
    run.ledger.push({ kind: "arrival", source: wait.kind === "gate" ? gateId(wait.name) : wait.name });
  Object.assign(wait, { state, detail, settled_at: state === "waiting" ? null : now });
  emit({
    type: "wait.changed",
    step: WAIT_STEPS[wait.kind],
    status: state,
    detail: `${wait.name}: ${detail}`,
    durationMs: state === "waiting" ? undefined : Date.parse(now) - Date.parse(wait.since),
    metadata: { name: wait.name, kind: wait.kind },
  });
}

export function applyProbe(run: RunRecord, wait: Wait, probe: Probe, settings: Gate, tools: Change): void {
  if (!isAbsent(wait)) return;
  wait.checked_at = tools.now;
  // What the run went on without keeps the counts that it was built on.
  if (wait.state === "waiting" || probe.state === "ready") wait.counts = probe.counts;
  // Arrival comes first: data that lands at the deadline is still worth building.
  if (probe.state === "ready") changeWait(run, wait, "arrived", probe.detail, tools);
  else if (wait.state !== "waiting") return;
  else if (probe.final) {
    wait.on_give_up = "fail";
    changeWait(run, wait, "given-up", probe.detail, tools);
  } else if (tools.now < wait.deadline) changeWait(run, wait, "waiting", probe.detail, tools);
  else {
    const waited = formatDuration(settings.poll.give_up_after.ms);
    changeWait(run, wait, "given-up", `given up after ${waited}: ${probe.detail}`, tools);
  }
}

export function findWait(run: RunRecord, name: string): Wait {
  const wait = run.waits.find((candidate) => candidate.name === name);
  if (wait) return wait;
  const known = run.waits.map((candidate) => candidate.name);
  throw new UsageError(`This run has no late source or gate named ${name}.${suggestion(name, known)}`);
}

export function releaseWait(run: RunRecord, name: string, by: string, reason: string, tools: Change): void {
  const wait = findWait(run, name);
  if (isClosed(wait)) changeWait(run, wait, "released", `released by ${by}: ${reason}`, tools);
}
