// Holds the "deploy in progress" marker, and saves progress under it so that the next deploy can resume.
import { randomUUID } from "node:crypto";
import { UsageError } from "../../functions/lib/errors.ts";
import { type Clock, isoTime } from "../../functions/ports/clock.ts";
import type { Store } from "../../functions/ports/store.ts";
import {
  DEPLOY_RECORD_KEY,
  type DeployRecord,
  deployRecordFormat,
  liveMarker,
} from "../../functions/store/deploy-record.ts";
import { updateDocument } from "../../functions/store/documents.ts";

const MARKER_LIFE_MS = 300_000;
const SAVE_EVERY_MS = 20_000;

export interface Journal {
  /** Changed in place, and saved every few seconds. */
  resources: DeployRecord["resources"];
  /** Throws when another deploy has taken over. */
  save(): Promise<void>;
}

export interface JournalSettings {
  store: Store;
  clock: Clock;
  region: string;
  by: string;
}

export async function withJournal<T>(
  { store, clock, region, by }: JournalSettings,
  work: (journal: Journal) => Promise<T>,
): Promise<T> {
  const own = { id: randomUUID(), by, started_at: isoTime(clock.nowMs()) };
  const marker = (): DeployRecord["in_progress"] => ({
    ...own,
    expires_at: isoTime(clock.nowMs() + MARKER_LIFE_MS),
  });

  const claimed = await updateDocument(store, DEPLOY_RECORD_KEY, deployRecordFormat, (record) => {
    const other = liveMarker(record, clock.nowMs());
    if (other && other.id !== own.id) {
      throw new Error(
        `${other.by} has been deploying since ${other.started_at}. If that was killed, try again after ${other.expires_at}.`,
      );
    }
    // Two regions would each have a schedule, and share the one bucket.
    if (record && record.region !== region && Object.keys(record.resources).length > 0) {
      throw new UsageError(
        `This pipeline is in ${record.region}. To move it, set cloud.region back and run \`sunup destroy\` first.`,
      );
    }
    return { resources: {}, ...record, region, in_progress: marker() };
  });
  const resources = claimed?.resources ?? {};

  let lastSave: Promise<unknown> = Promise.resolve();
  async function save(isLast = false): Promise<void> {
    const write = (): Promise<unknown> =>
      updateDocument(store, DEPLOY_RECORD_KEY, deployRecordFormat, (record) => {
        if (record?.in_progress?.id !== own.id)
          throw new Error("Another deploy has taken over from this one.");
        return { ...record, resources, in_progress: isLast ? null : marker() };
      });
    lastSave = lastSave.then(write, write);
    await lastSave;
  }

  // A save that fails here is repeated by the next, and the last one reports.
  const timer = setInterval(() => save().catch(() => {}), SAVE_EVERY_MS);
  const [outcome] = await Promise.allSettled([work({ resources, save })]);
  clearInterval(timer);
  const [closed] = await Promise.allSettled([save(true)]);
  if (outcome.status === "rejected") throw outcome.reason;
  if (closed.status === "rejected") throw closed.reason;
  return outcome.value;
}
