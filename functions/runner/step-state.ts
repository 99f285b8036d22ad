// A step's row in the run record, and the events that go with it.

import { shorten } from "../lib/text.ts";
import type { StepResult } from "../runs/record.ts";
import { buildCount, type RunRecord, type StepState } from "../runs/record.ts";
import type { Change } from "../runs/update.ts";

const MAX_DETAIL_LENGTH = 20_000;

function openStep(run: RunRecord, name: string, now: string): StepState {
  const tries = (run.steps[name]?.tries ?? 0) + 1;
  const state: StepState = {
    status: "running",
    detail: "",
    started_at: now,
    finished_at: null,
    tries,
    builds: buildCount(run),
  };
  run.steps[name] = state;
  return state;
}

export function beginStep(run: RunRecord, name: string, { now, emit }: Change): void {
  emit({
    type: "step.started",
    step: name,
    status: "running",
    detail: "started",
    attempt: openStep(run, name, now).tries,
  });
}

/** Also for a step that never began, such as a skipped one. */
export function finishStep(run: RunRecord, name: string, result: StepResult, { now, emit }: Change): void {
  const current = run.steps[name];
  const state = current?.status === "running" ? current : openStep(run, name, now);
  const { status, data } = result;
  const detail = shorten(result.detail, MAX_DETAIL_LENGTH);
  const would = result.would?.length ? result.would : undefined;
  Object.assign(state, { status, detail, data, would, finished_at: now });
  const durationMs = Date.parse(now) - Date.parse(state.started_at);
  emit({
    type: "step.finished",
    step: name,
    status,
    detail,
    attempt: state.tries,
    durationMs,
    metadata: { ...data, would },
  });
}
