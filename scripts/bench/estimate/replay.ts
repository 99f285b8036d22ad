// Estimates each generated night from the nights before it, and scores the estimates.

import { forecast } from "../../../functions/estimate/forecast.ts";
import {
  learnFromRun,
  type NodeSeconds,
  nodeSeconds,
  typicalSeconds,
} from "../../../functions/estimate/learn.ts";
import { sum } from "../../../functions/estimate/samples.ts";
import {
  DURATION_RUNS,
  emptyTimingHistory,
  type TimingHistory,
} from "../../../functions/estimate/timing-history.ts";
import { median } from "../../../functions/lib/statistics.ts";
import { generateNight, nightAt, type WholeNight } from "./nights.ts";
import { generateProject, seededLuck } from "./project.ts";

export const MOMENTS = {
  "at the start": ({ night }) => night.startedAtMs,
  "mid-wait": ({ night, arrivedAtMs }) => (night.startedAtMs + arrivedAtMs) / 2,
  "after arrival": ({ arrivedAtMs }) => arrivedAtMs,
} satisfies Record<string, (whole: WholeNight) => number>;

export interface Trial {
  moment: string;
  errorMs: number;
  baselineErrorMs: number;
  covered: boolean;
}

/** The baseline's window. */
const AVERAGED_NIGHTS = 30;

export function learner(): { timingHistory(): TimingHistory; learn(whole: WholeNight): void } {
  let timingHistory = emptyTimingHistory();
  let recent: NodeSeconds[] = [];
  return {
    timingHistory: () => timingHistory,
    learn({ night, endedAtMs }) {
      recent = [...recent, nodeSeconds(night.ledger)].slice(-DURATION_RUNS);
      timingHistory = {
        ...learnFromRun(timingHistory, night, endedAtMs),
        node_seconds: typicalSeconds(recent),
      };
    },
  };
}

/** Every night that has a night before it is scored, the earliest ones too. */
export function replay(seed: number, nights: number, models = 120): Trial[] {
  const luck = seededLuck(seed);
  const project = generateProject(models, luck);
  const { timingHistory, learn } = learner();
  const lengthsMs: number[] = [];
  const trials: Trial[] = [];
  for (let day = 0; day < nights; day++) {
    const whole = generateNight(project, day, luck);
    const { night, endedAtMs } = whole;
    if (whole.failed) continue;
    const averaged = lengthsMs.slice(-AVERAGED_NIGHTS);
    for (const [moment, timeOf] of averaged.length > 0 ? Object.entries(MOMENTS) : []) {
      const nowMs = timeOf(whole);
      const { estimate } = forecast(timingHistory(), nightAt(night, nowMs), nowMs);
      if (!estimate) throw new Error(`Night ${day} of seed ${seed} has no estimate ${moment}.`);
      const baselineMs = Math.max(nowMs, night.startedAtMs + sum(averaged) / averaged.length);
      trials.push({
        moment,
        errorMs: Math.abs(Date.parse(estimate.ready_at) - endedAtMs),
        baselineErrorMs: Math.abs(baselineMs - endedAtMs),
        covered: Date.parse(estimate.earliest) <= endedAtMs && endedAtMs <= Date.parse(estimate.latest),
      });
    }
    learn(whole);
    lengthsMs.push(endedAtMs - night.startedAtMs);
  }
  return trials;
}

export interface Score {
  nights: number;
  errorMs: number;
  baselineErrorMs: number;
  coverage: number;
}

export function score(trials: Trial[], moment: string): Score {
  const own = trials.filter((trial) => trial.moment === moment);
  return {
    nights: own.length,
    errorMs: median(own.map(({ errorMs }) => errorMs)),
    baselineErrorMs: median(own.map(({ baselineErrorMs }) => baselineErrorMs)),
    coverage: own.filter(({ covered }) => covered).length / own.length,
  };
}
