// Whether a BigQuery Data Transfer has loaded the run date's data.
import { DateTime } from "luxon";
import { shorten } from "../lib/text.ts";
import type { TransferRun } from "../ports/warehouse.ts";

export interface TransferVerdict {
  state: "ready" | "waiting" | "failed";
  detail: string;
}

/** A run belongs to the date of its run time in the schedule's zone, as a night does. */
export function judgeTransfer(runs: TransferRun[], runDate: string, timeZone: string): TransferVerdict {
  const dateOf = (run: TransferRun): string =>
    DateTime.fromISO(run.runTime, { zone: timeZone }).toISODate() ?? "";
  const timeOf = (text = ""): number => Date.parse(text) || 0;
  const newestFirst = runs.toSorted(
    (a, b) => timeOf(b.runTime) - timeOf(a.runTime) || timeOf(b.updateTime) - timeOf(a.updateTime),
  );
  const ofDate = newestFirst.filter((run) => dateOf(run) === runDate);
  const inState = (state: string): boolean => ofDate.some((run) => run.state === state);
  const subject = `the transfer for ${runDate}`;

  // Even after a success, since a run under way may have loaded half of a delivery.
  if (inState("RUNNING")) return { state: "waiting", detail: `${subject} is running` };
  if (inState("SUCCEEDED")) return { state: "ready", detail: `${subject} succeeded` };
  const [latest] = ofDate;
  if (!latest) {
    const other = newestFirst[0] ? `its latest run is for ${dateOf(newestFirst[0])}` : "it has never run";
    return { state: "waiting", detail: `${subject} has not started; ${other}` };
  }
  if (latest.state === "FAILED") {
    const cause = shorten(latest.error ?? "it gave no reason", 500);
    return { state: "failed", detail: `${subject} failed: ${cause}` };
  }
  if (latest.state === "CANCELLED") return { state: "failed", detail: `${subject} was cancelled` };
  return { state: "waiting", detail: `${subject} is ${latest.state.toLowerCase()}` };
}
