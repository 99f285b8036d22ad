// What listens on the events topic. Returning acknowledges a message, and throwing asks for it again.
import * as z from "zod";
import { toDotPath } from "zod/v4/core";
import type { EventRow } from "../ports/events.ts";
import type { Platform } from "../ports/platform.ts";
import type { SubscriberSpec } from "../subscribers/registry.ts";
import { messageIn } from "./message.ts";

const rowSchema = z.object({
  version: z.literal(1),
  event_id: z.string(),
  type: z.string(),
  job: z.string(),
  run_date: z.iso.date(),
  scheduled_at: z.iso.datetime(),
  step: z.string(),
  attempt: z.int(),
  status: z.string(),
  occurred_at: z.iso.datetime(),
  sequence: z.int(),
  duration_ms: z.number().transform(Math.round).nullable(),
  metadata: z.record(z.string(), z.unknown()),
}) satisfies z.ZodType<EventRow>;

/** Undefined, once reported, for a message that is no event. */
function eventIn(platform: Platform, delivery: unknown, step: string): EventRow | undefined {
  const { id, data } = messageIn(delivery);
  let json: { version?: unknown } | null = null;
  try {
    json = JSON.parse(new TextDecoder().decode(data));
  } catch {
    // Reported below, like any other message that is no event.
  }
  if (typeof json?.version === "number" && json.version > 1) {
    // A deploy may be replacing this function right now. If not, the dead-letter topic keeps the event.
    throw new Error(`Message ${id} is an event of version ${json.version}, from a newer sunup.`);
  }
  const parsed = rowSchema.safeParse(json);
  if (parsed.success) return parsed.data;
  const place = toDotPath(parsed.error.issues[0]?.path ?? []);
  const problem = place ? `its ${place} is missing or wrong` : "it is not a JSON object";
  platform.log({
    severity: "ERROR",
    step,
    message: `Message ${id} was dropped: it is no event, as ${problem}.`,
  });
  return undefined;
}

export async function writeEvent(platform: Platform, delivery: unknown): Promise<void> {
  const event = eventIn(platform, delivery, "write-events");
  if (event) await platform.eventLog.append([event]);
}

/** A function's trigger can't filter, so each subscriber is sent every event. */
export async function notify(
  platform: Platform,
  subscriber: SubscriberSpec,
  delivery: unknown,
): Promise<void> {
  const event = eventIn(platform, delivery, subscriber.name);
  if (event && subscriber.types.includes(event.type))
    await (await subscriber.load()).onEvent(platform, event);
}
