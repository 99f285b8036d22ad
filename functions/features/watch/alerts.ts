// Says each concern once, also when two watches run at the same moment.
import * as z from "zod";
import type { SlackConfig } from "../../config/integrations/slack.ts";
import { messageOf, PermanentError } from "../../lib/errors.ts";
import { sendAlert } from "../../notify/slack/send-alert.ts";
import { isoTime } from "../../ports/clock.ts";
import type { EventRow } from "../../ports/events.ts";
import type { Services } from "../../runs/services.ts";
import { eventId } from "../../runs/update.ts";
import { defineFormat, updateDocument } from "../../store/documents.ts";
import type { WatchAlert } from "./detect.ts";

const standingSchema = z.object({ run_date: z.string(), scheduled_at: z.string() }).nullable();
type StandingAlert = z.output<typeof standingSchema>;

/** `changes` counts how often it was raised or cleared, which names each event. */
const alertFormat = defineFormat(1, { standing: standingSchema, changes: z.number() });
const alertKey = ({ job, kind }: WatchAlert): string => `watch/${job}/${kind}.json`;

function isNews(standing: StandingAlert, concern: WatchAlert): boolean {
  if (!standing) return concern.state === "raised";
  if (concern.scheduled_at < standing.scheduled_at && concern.run_date !== standing.run_date) return false;
  // A job that runs every few minutes is reported once a day, and not once a tick.
  return concern.state === "cleared" || concern.run_date !== standing.run_date;
}

function eventOf(concern: WatchAlert, changes: number, nowMs: number): EventRow {
  const { kind, job, run_date, scheduled_at, state, title, lines } = concern;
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

/** Gives what became of the message, or undefined when it is no news. One that Slack refused is tried again next time. */
export async function sendAlertOnce(
  services: Services,
  slack: Partial<SlackConfig> | undefined,
  concern: WatchAlert,
): Promise<string | undefined> {
  const { store, bus, log, clock } = services;
  const { state, run_date, scheduled_at, title, lines, command } = concern;
  let before: { standing: StandingAlert; changes: number } | undefined;
  await updateDocument(store, alertKey(concern), alertFormat, (current = { standing: null, changes: 0 }) => {
    before = isNews(current.standing, concern) ? current : undefined;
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
  const sent = await sendAlert(services, slack, { title, lines, code: command });
  await bus.publishEvents([eventOf(concern, changes, clock.nowMs())]).catch((error) => {
    log({
      severity: "WARNING",
      step: "watch",
      message: `The alert's event was not published: ${messageOf(error)}`,
    });
  });
  if (sent.status !== "failed") return sent.detail;
  await updateDocument(store, alertKey(concern), alertFormat, (current) =>
    current?.changes === changes + 1 ? before : undefined,
  );
  throw new PermanentError(`"${title}" was not posted, and the next watch will try again. ${sent.detail}`);
}
