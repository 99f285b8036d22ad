// Which alerts a run has yet to send, and to whom.

import { createHash } from "node:crypto";
import type { Notifier } from "../ports/notifier.ts";
import { failsTheRun } from "../runs/waits.ts";
import type { FailureView, RunView } from "../status/view.ts";
import type { Post } from "./posts.ts";

export interface UnsentAlert {
  /** An owner's destination. Absent for the default one. */
  channel?: string;
  failures: FailureView[];
  subjects: string[];
}

export function digest(...parts: string[]): string {
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 12);
}

/** Job ids, times and row counts differ between two tries that fail for the same reason. */
function withoutNumbers(text: string): string {
  return text
    .split(/[^\w-]+/)
    .filter((word) => !/\d/.test(word))
    .join(" ");
}

const subjectOf = ({ unique_id, message }: FailureView): string => digest(unique_id, withoutNumbers(message));

/** A failure's owners as dbt names them, where one entry may be a list. */
export function ownersOf({ owner, owner_slack }: FailureView): string[] {
  return [owner_slack, owner].flatMap((text) => (text ? [text, ...text.split(",")] : []));
}

/** Leaves out what `posted` has already reported. */
export function unsentAlerts(view: RunView, posted: Post[], notifier: Notifier): UnsentAlert[] {
  // While the run goes on, a failure that will be retried is not reported yet.
  const open = view.failures.filter(({ final, recovered }) => final || (view.reason !== null && !recovered));
  const hasOtherCause = open.length === 0 || view.status === "cancelled" || view.waits.some(failsTheRun);
  const ownersChannels = (failure: FailureView): string[] =>
    notifier.ownerDestinations?.(ownersOf(failure)) ?? [];

  return [undefined, ...new Set(open.flatMap(ownersChannels))].flatMap((channel) => {
    const sent = new Set(posted.flatMap((post) => (post.channel === channel ? (post.subjects ?? []) : [])));
    const failures = open.filter(
      (failure) => !sent.has(subjectOf(failure)) && (!channel || ownersChannels(failure).includes(channel)),
    );
    const reasons = !channel && view.reason && hasOtherCause ? [digest(withoutNumbers(view.reason))] : [];
    const subjects = [...failures.map(subjectOf), ...reasons.filter((subject) => !sent.has(subject))];
    return subjects.length > 0 ? [{ channel, failures, subjects }] : [];
  });
}
