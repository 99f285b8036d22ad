// Sends each alert once, also when two watchdog checks run at the same moment.

import * as z from "zod";
import type { Config } from "../../config/schema.ts";
import { messageOf, PermanentError } from "../../lib/errors.ts";
import { sendAlert } from "../../notify/send-alert.ts";
import { isoTime } from "../../ports/clock.ts";
import type { EventRow } from "../../ports/events.ts";
import type { Services } from "../../runs/services.ts";
import { eventId } from "../../runs/update.ts";
import { defineFormat, updateDocument } from "../../store/documents.ts";
import type { WatchAlert } from "./detect.ts";

const standingSchema = z.object({ run_date: z.string(), scheduled_at: z.string() }).nullable();
type OpenAlert = z.output<typeof standingSchema>;

/** `changes` counts how often it was raised or cleared, which names each event. */
const alertFormat = defineFormat(1, { standing: standingSchema, changes: z.number() });
const alertKey = ({ job, kind }: WatchAlert): string => `watch/${job}/${kind}.json`;

function isChange(standing: OpenAlert, alert: WatchAlert): boolean {
  if (!standing) return alert.state === "raised";
  if (alert.scheduled_at < standing.scheduled_at && alert.run_date !== standing.run_date) return false;
  // A job that runs every few minutes is reported once a day, and not at every scheduled time.
  return alert.state === "cleared" || alert.run_date !== standing.run_date;
}

function eventOf(alert: WatchAlert, changes: number, nowMs: number): EventRow {
  const { kind, job, run_date, scheduled_at, state, title, lines } = alert;
  return {
    version: 1,
    event_id: eventId("watch", job, kind, scheduled_at, state, changes),
    type: `alert.${state}`,
    job,
    run_date,
    scheduled_at,
    step: "watch",
    attempt: 1,
    status: state,
    occurred_at: isoTime(nowMs),
    sequence: 0,
    duration_ms: null,
    metadata: { kind, detail: [title, ...lines].join(" ") },
  };
}

/** Gives what became of the message, or undefined when nothing has changed. One that a channel refused is tried again next time. */
export async function sendAlertOnce(
  services: Services,
  config: Config,
  alert: WatchAlert,
): Promise<string | undefined> {
  const { store, bus, log, clock } = services;
  const { state, run_date, scheduled_at, title, lines, command } = alert;
  let before: { standing: OpenAlert; changes: number } | undefined;
  await updateDocument(store, alertKey(alert), alertFormat, (current = { standing: null, changes: 0 }) => {
    before = isChange(current.standing, alert) ? current : undefined;
    return (
      before && {
        standing: state === "raised" ? { run_date, scheduled_at } : null,
        changes: before.changes + 1,
      }
    );
  });
  if (!before) return undefined;
  const { changes } = before;

  log({
    severity: state === "raised" ? "ERROR" : "INFO",
    step: "watch",
    message: [title, ...lines].join(" "),
  });
  const sent = await sendAlert(services, config, { title, lines, code: command });
  await bus.publishEvents([eventOf(alert, changes, clock.nowMs())]).catch((error) => {
    const message = `The alert's event was not published: ${messageOf(error)}`;
    log({ severity: "WARNING", step: "watch", message });
  });
  if (sent.status !== "failed") return sent.detail;
  await updateDocument(store, alertKey(alert), alertFormat, (current) =>
    current?.changes === changes + 1 ? before : undefined,
  );
  throw new PermanentError(`"${title}" was not posted, and the watchdog will try again. ${sent.detail}`);
}
