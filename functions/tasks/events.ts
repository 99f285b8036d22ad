// The events of work that belongs to no run. They are filed under the latest nightly run, where people look.

import { NIGHTLY } from "../config/jobs.ts";
import type { Release } from "../config/release.ts";
import type { Config } from "../config/schema.ts";
import type { RunTime } from "../config/vars.ts";
import { messageOf } from "../lib/errors.ts";
import { maskFields } from "../lib/mask-fields.ts";
import { redactor } from "../lib/secrets.ts";
import { shorten } from "../lib/text.ts";
import { isoTime } from "../ports/clock.ts";
import type { EventRow } from "../ports/events.ts";
import type { Platform } from "../ports/platform.ts";
import type { Mode } from "../runs/record.ts";
import type { Origin } from "../runs/request.ts";
import { resolveTick } from "../runs/ticks.ts";
import { eventId } from "../runs/update.ts";

export interface TaskRequest extends RunTime {
  /** The same for each delivery of one request. Ids sort by time. */
  id: string;
  /** The task, which its events have as their step. */
  name: string;
  by: string;
  mode: Mode;
  requested_at: string;
  /** For a task about one run of another job. */
  job?: string;
}

export const TASK_ID = /^\d{8}T\d{6}Z-[\da-f]{8}$/;

export function taskRequestOf(
  origin: Origin,
  config: Config,
  name: string,
  mode: Mode,
  keys: unknown,
): TaskRequest {
  const { by, publishedAt } = origin;
  const digest = eventId(name, by, origin.id ?? publishedAt, mode, JSON.stringify(keys)).slice(0, 8);
  const id = `${publishedAt.slice(0, 19).replace(/[-:]/g, "")}Z-${digest}`;
  const time = resolveTick(config.schedule, {}, Date.parse(publishedAt));
  return { id, name, by, mode, requested_at: publishedAt, ...time };
}

/** A deployed release never changes. A laptop's is only its config, and the files beside it may be any. */
export const isDeployed = (release: Release): boolean => release.job_name !== "local";

export interface TaskEvent {
  type: "task.started" | "task.compiled" | "task.finished";
  status: string;
  detail: string;
  metadata?: Record<string, unknown>;
}

export function publishTaskEvent(platform: Platform, request: TaskRequest, event: TaskEvent): Promise<void> {
  const { id, name, by, mode, job = NIGHTLY, run_date, scheduled_at } = request;
  const nowMs = platform.clock.nowMs();
  const metadata = { detail: shorten(event.detail, 4000), id, by, mode, ...event.metadata };
  const row: EventRow = {
    version: 1,
    event_id: eventId(id, event.type, event.status),
    type: event.type,
    job,
    run_date,
    scheduled_at,
    step: name,
    attempt: 1,
    status: event.status,
    occurred_at: isoTime(nowMs),
    sequence: ["task.started", "task.compiled", "task.finished"].indexOf(event.type),
    duration_ms:
      event.type === "task.finished" ? Math.max(0, nowMs - Date.parse(request.requested_at)) : null,
    metadata: maskFields(metadata, redactor(platform.env)),
  };
  return platform.bus.publishEvents([row]);
}

/** For an event that only tells of the work, and so must not fail it. */
export async function noteTaskEvent(
  platform: Platform,
  request: TaskRequest,
  event: TaskEvent,
): Promise<void> {
  await publishTaskEvent(platform, request, event).catch((error) => {
    const message = `The event ${event.type} of ${request.id} (by ${request.by}) was not published: ${messageOf(error)}`;
    platform.log({ severity: "WARNING", step: request.name, message });
  });
}
