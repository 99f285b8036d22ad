// Which alerts a run owes, and to whom.
import { createHash } from "node:crypto";
import { parseAddress, parseChannel, type SlackConfig } from "../../config/integrations/slack.ts";
import { failsTheRun } from "../../runs/waits.ts";
import type { FailureView, RunView } from "../../status/view.ts";
import { mention } from "./blocks.ts";
import type { Post } from "./posts.ts";

export interface UnsentAlert {
  /** An owner's channel. Absent for the run's own. */
  channel?: string;
  failures: FailureView[];
  subjects: string[];
}

export function digest(...parts: string[]): string {
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 12);
}

/** Job ids, times and row counts differ between two tries that fail for the same reason. */
function gist(text: string): string {
  return text
    .split(/[^\w-]+/)
    .filter((word) => !/\d/.test(word))
    .join(" ");
}

const subjectOf = ({ unique_id, message }: FailureView): string => digest(unique_id, gist(message));

/** The ids and channels that dbt names for a failure's owner, directly or through `slack.owners`. */
export function addressesOf(
  { owner, owner_slack }: FailureView,
  owners: SlackConfig["owners"] = {},
): string[] {
  const key = (name: string): string => name.trim().replace(/^@/, "").toLowerCase();
  const mapped = new Map(Object.entries(owners).map(([name, address]) => [key(name), address]));
  const names = [owner_slack, owner].flatMap((text) => (text ? [text, ...text.split(",")] : []));
  return [...new Set(names.flatMap((name) => mapped.get(key(name)) ?? parseAddress(name.trim()) ?? []))];
}

/** Leaves out what `posted` has already said. `ownChannel` is absent where no other channel can be reached. */
export function unsentAlerts(
  view: RunView,
  posted: Post[],
  owners: SlackConfig["owners"] | undefined,
  ownChannel: string | undefined,
): UnsentAlert[] {
  // While the run goes on, a failure that will be retried is not yet news.
  const open = view.failures.filter(({ final, recovered }) => final || (view.reason !== null && !recovered));
  const hasOtherCause = open.length === 0 || view.status === "cancelled" || view.waits.some(failsTheRun);
  const ownersChannels = (failure: FailureView): string[] =>
    addressesOf(failure, owners).filter(
      (address) => !mention(address) && parseChannel(address) !== ownChannel,
    );
  const channels = ownChannel ? [...new Set(open.flatMap(ownersChannels))] : [];

  return [undefined, ...channels].flatMap((channel) => {
    const told = new Set(posted.flatMap((post) => (post.channel === channel ? (post.subjects ?? []) : [])));
    const failures = open.filter(
      (failure) => !told.has(subjectOf(failure)) && (!channel || ownersChannels(failure).includes(channel)),
    );
    const reasons = !channel && view.reason && hasOtherCause ? [digest(gist(view.reason))] : [];
    const subjects = [...failures.map(subjectOf), ...reasons.filter((subject) => !told.has(subject))];
    return subjects.length > 0 ? [{ channel, failures, subjects }] : [];
  });
}
