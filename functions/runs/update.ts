// Every change to a run record goes through here: fenced by ownership, and written together with its events.

import { createHash } from "node:crypto";
import * as z from "zod";
import { isBackfill } from "../config/jobs.ts";
import { messageOf, UsageError } from "../lib/errors.ts";
import { shorten } from "../lib/text.ts";
import { isoTime } from "../ports/clock.ts";
import type { EventRow } from "../ports/events.ts";
import { defineFormat, readDocument, UnreadableStateError, updateDocument } from "../store/documents.ts";
import { type RunName, recordKey, runId, stateKey } from "./keys.ts";
import { type RunRecord, type RunRef, runFormat } from "./record.ts";
import { clockOf, type Services } from "./services.ts";

/** The caller no longer owns the run: it has ended, was stopped, or has another owner. */
export class OwnershipLostError extends Error {}

export interface NewEvent {
  type: string;
  step: string;
  status: string;
  /** One line for people. It is logged, and kept in the metadata. */
  detail: string;
  attempt?: number;
  durationMs?: number;
  metadata?: Record<string, unknown>;
}

export interface Change {
  now: string;
  emit(event: NewEvent): void;
}

// Kept apart from the record, which may be written only once a second.
export const publishedFormat = defineFormat(1, { sequence: z.number() });
const publishedKey = (run: RunName): string => stateKey(run, "published.json");

export function readRun(services: Services, run: RunName): Promise<RunRecord | undefined> {
  return readDocument(services.store, recordKey(run), runFormat);
}

export function requireOwner(run: RunRecord | undefined, ref: RunRef): RunRecord {
  if (!run) throw new UsageError(`The job ${ref.job} has no run for ${ref.scheduled_at}.`);
  const isOwner = run.owner.execution === ref.execution && run.ended_at === null && !run.halt?.fenced;
  if (ref.execution !== undefined && !isOwner) {
    throw new OwnershipLostError(`${ref.execution} no longer owns the run ${runId(ref)}.`);
  }
  return run;
}

/** `change` alters the record in place. It runs again when another writer came first, so it must do nothing else. */
export async function updateRun<T>(
  services: Services,
  ref: RunRef,
  change: (run: RunRecord, tools: Change) => T,
): Promise<{ run: RunRecord; result: T }> {
  let result!: T;
  const run = await replaceRun(
    services,
    ref,
    (current) => requireOwner(current, ref),
    (draft, tools) => {
      result = change(draft, tools);
    },
  );
  return { run: run as RunRecord, result };
}

/** The unfenced form, for taking ownership. `choose` gives the record to change, or undefined to write nothing. */
export async function replaceRun(
  services: Services,
  name: RunName,
  choose: (current: RunRecord | undefined) => RunRecord | undefined,
  change: (run: RunRecord, tools: Change) => void,
): Promise<RunRecord | undefined> {
  let emitted: EventRow[] = [];
  const saved = await updateDocument(services.store, recordKey(name), runFormat, async (current) => {
    emitted = [];
    const run = choose(current);
    if (!run) return undefined;
    const now = isoTime(clockOf(services, run).nowMs());
    change(run, { now, emit: (event) => emitted.push(toRow(run, event, now)) });
    if (emitted.length > 0) run.outbox = [...(await unpublished(services, run)), ...emitted];
    return run;
  });
  for (const { step, status, metadata } of emitted) {
    const severity =
      status === "failed" ? "ERROR" : ["warning", "given-up"].includes(status) ? "WARNING" : "INFO";
    services.log({ severity, message: String(metadata.detail), run: runId(name), step, event: status });
  }
  if (saved && emitted.length > 0) await publish(services, saved, saved.outbox);
  return saved;
}

/** The same for every delivery of one event. */
export function eventId(...identity: (string | number)[]): string {
  return createHash("sha256").update(identity.join(" ")).digest("hex").slice(0, 32);
}

function toRow(run: RunRecord, event: NewEvent, now: string): EventRow {
  const sequence = ++run.sequence;
  return {
    version: 1,
    event_id: eventId(run.mode, runId(run), run.created_at, sequence),
    // Typed apart, so that nothing that follows a night, ours or anyone's, follows a backfill.
    type: isBackfill(run.job) ? `backfill.${event.type}` : event.type,
    job: run.job,
    run_date: run.run_date,
    scheduled_at: run.scheduled_at,
    step: event.step,
    attempt: event.attempt ?? run.attempt,
    status: event.status,
    occurred_at: now,
    sequence,
    duration_ms: event.durationMs ?? null,
    metadata: { detail: shorten(event.detail, 4000), execution: run.owner.execution, ...event.metadata },
  };
}

/** When the store can't give the mark, every event counts as unpublished: a duplicate is harmless, and a loss is not. */
async function unpublished(services: Services, run: RunRecord): Promise<EventRow[]> {
  const mark = await readDocument(services.store, publishedKey(run), publishedFormat).catch((error) => {
    if (error instanceof UnreadableStateError) throw error;
  });
  return run.outbox.filter((row) => row.sequence > (mark?.sequence ?? 0));
}

/** Sends what an earlier failure left behind, and returns how many events that was. */
export async function resendEvents(services: Services, run: RunRecord): Promise<number> {
  const rows = await unpublished(services, run);
  return rows.length > 0 && (await publish(services, run, rows)) ? rows.length : 0;
}

/** Never throws: a failed publish must not fail a build. The events stay in the outbox. */
async function publish(services: Services, run: RunRecord, rows: EventRow[]): Promise<boolean> {
  try {
    await services.bus.publishEvents(rows);
    await updateDocument(services.store, publishedKey(run), publishedFormat, (mark) => ({
      sequence: Math.max(mark?.sequence ?? 0, run.sequence),
    }));
    return true;
  } catch (error) {
    const message = `Events are not known to be published, and will be sent again: ${messageOf(error)}`;
    services.log({ severity: "WARNING", message, run: runId(run) });
    return false;
  }
}
