// The late source that the nights in this folder wait for.
import { setTimeout as sleep } from "node:timers/promises";
import { type DbtProject, RUN_DATE } from "../support/dbt-project.ts";
import type { RunningCommand } from "../support/running-command.ts";

export const LATE_SOURCE_FILES = {
  "models/late.yml": { sources: [{ name: "late", tables: [{ name: "projections" }] }] },
};

export const LATE_TABLE = `create schema late;
  create table late.projections (run_date date, profile_id integer, loaded_at timestamptz default now());`;
export const SENTINEL_TABLE =
  "create table late.runs (run_date date, finished_at timestamptz, written integer);";

export function lateSource(more = {}) {
  return {
    name: "projection",
    holds: ["source:late.projections"],
    poll: { every: "1s", give_up_after: "10m" },
    sentinel: {
      table: "late.runs",
      date_column: "run_date",
      finished_column: "finished_at",
      count_column: "written",
      landed: { table: "late.projections", date_column: "run_date", key: "profile_id" },
    },
    ...more,
  };
}

export function sentinelRow(promised: number, date = RUN_DATE): string {
  return `insert into late.runs values ('${date}', now(), ${promised});`;
}

/** Lands the profiles `from` to `to`, both included. */
export function landedRows(from: number, to: number, date = RUN_DATE): string {
  return `insert into late.projections (run_date, profile_id) select '${date}', * from generate_series(${from}, ${to});`;
}

export function arrival(date = RUN_DATE): string {
  return sentinelRow(3, date) + landedRows(1, 3, date);
}

/** Asks `sunup status` until `reached` holds, and gives that status. Fails if the night ends first. */
export async function statusWhen(project: DbtProject, night: RunningCommand, reached, date = RUN_DATE) {
  let ended = false;
  night.finished.then(() => {
    ended = true;
  });
  for (;;) {
    const { json } = await project.sunup("status", "--date", date);
    if (json?.status && reached(json)) return json;
    if (ended) throw new Error(`The night ended first:\n${night.output}`);
    await sleep(2000);
  }
}

export function waiting(project: DbtProject, night: RunningCommand, date = RUN_DATE) {
  return statusWhen(project, night, (run) => run.status === "waiting", date);
}
