// Faults that a test injects into a model's build. dbt-at-time.py gives real dbt the same ones.

export type FaultPoint = "before-commit" | "after-commit" | "post-hook";

export interface InjectedFault {
  model: string;
  /** A post-hook inside the transaction takes the model's rows back with it, as on DuckDB. */
  at: FaultPoint;
  /** dbt dies there by SIGKILL, with no report of the node and no run_results.json. */
  kill: boolean;
  message: string;
  /** How many more times it strikes. */
  times: number;
  /** Only the microbatch whose start begins so, such as "2026-02-01". */
  batch?: string;
}

export const TRANSIENT = "TransactionContext Error: Catalog write-write conflict on alter";
export const PERMANENT = "Conversion Error: Could not convert string 'x' to INT32";
export const TIMED_OUT = "Operation did not complete within the designated timeout of 300 seconds.";

/** Uses up one strike of the first fault that is due. */
export function takeFault(
  faults: InjectedFault[],
  model: string,
  at: FaultPoint,
  batchStart = "",
): InjectedFault | undefined {
  const due = faults.find(
    (fault) =>
      fault.model === model && fault.at === at && fault.times > 0 && batchStart.startsWith(fault.batch ?? ""),
  );
  if (due) due.times--;
  return due;
}
