import type { Ledger } from "../dbt/ledger.ts";
import type { Plan } from "../dbt/plan.ts";

export interface TimelineWait {
  name: string;
  kind: "gate" | "source";
  /** `at-start` was never waited for. `waived` was released or given up, so its arrival is unknown. */
  state: "waiting" | "at-start" | "arrived" | "waived";
  /** When it was last seen to be missing. Nobody looks while dbt runs. */
  checkedAtMs?: number;
  /** When it stopped holding anything back. */
  openedAtMs?: number;
  /** When the run goes on without it, if it ever does. */
  waivedAtMs?: number;
}

/** What is known of one run, under way or ended. Times are those of its latest attempt. */
export interface RunTimeline {
  scheduledAtMs: number;
  runDate: string;
  startedAtMs: number;
  resumed: boolean;
  /** Until `plannedAtMs`, an earlier run's plan stands in. */
  plan: Plan;
  plannedAtMs?: number;
  ledger: Ledger;
  /** The last invocation of the ledger is still running. */
  building: boolean;
  waits: TimelineWait[];
  /** When each step began. */
  stepStartsMs: Record<string, number>;
  /** Nodes that this run will not build, because of a final failure, a caveat or a source that was given up. */
  abandoned: ReadonlySet<string>;
  /** The end of a retry's backoff. */
  notBeforeMs: number;
  /** When sunup.yml sets them. */
  threads?: number;
}

const ON_SCHEDULE_MS = 30 * 60_000;

export function startedOnSchedule(timeline: RunTimeline): boolean {
  return Math.abs(timeline.startedAtMs - timeline.scheduledAtMs) <= ON_SCHEDULE_MS;
}

/** When the latest attempt's last node ended; undefined when it has built nothing. */
export function lastBuiltAtMs({ ledger, startedAtMs }: RunTimeline): number | undefined {
  let latest = "";
  for (const { report } of ledger.nodes.values()) {
    if (report?.finished_at && report.finished_at > latest) latest = report.finished_at;
  }
  const latestMs = Date.parse(latest);
  return latestMs >= startedAtMs ? latestMs : undefined;
}
