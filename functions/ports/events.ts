/** One row of `workflow_run_events`, and one message on the events topic. */
export interface EventRow {
  version: 1;
  /** The same on every delivery, so readers can drop duplicates. */
  event_id: string;
  /** Such as `run.started`, `run.finished`, `step.started`, `step.finished` or `wait.changed`. */
  type: string;
  job: string;
  run_date: string;
  scheduled_at: string;
  step: string;
  attempt: number;
  status: string;
  occurred_at: string;
  /** Orders the events of one run that share a time. */
  sequence: number;
  duration_ms: number | null;
  metadata: Record<string, unknown>;
}

/** Delivers at least once, in no promised order. */
export interface Bus {
  /** One message per row, with its `type` and `job` as attributes for subscription filters. */
  publishEvents(rows: EventRow[]): Promise<void>;
}

export interface EventQuery {
  job: string;
  runDate: string;
}

export interface EventLog {
  append(rows: EventRow[]): Promise<void>;
  /** Each event once, oldest first. */
  read(query: EventQuery): Promise<EventRow[]>;
}

/** What `EventLog.read` promises, for adapters whose storage keeps duplicates. */
export function distinctInOrder(rows: EventRow[]): EventRow[] {
  return [...new Map(rows.map((row) => [row.event_id, row])).values()].sort(
    (a, b) => a.occurred_at.localeCompare(b.occurred_at) || a.sequence - b.sequence,
  );
}
