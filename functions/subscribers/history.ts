// Keeps the history and the estimate current. An event only says which run to look at: the store says how it
// stands. That is why events may come twice, late or in any order.

import { recordRunHistory } from "../features/history/record.ts";
import { refreshEstimate } from "../features/history/refresh-estimate.ts";
import type { EventRow } from "../ports/events.ts";
import type { Platform } from "../ports/platform.ts";
import { contextOf } from "../runs/context.ts";
import { refOf } from "../runs/record.ts";
import { servicesFor } from "../runs/services.ts";
import { readRun } from "../runs/update.ts";

export async function onEvent(platform: Platform, event: EventRow): Promise<void> {
  const services = servicesFor(platform, "prod");
  const readAtMs = services.clock.nowMs();
  const run = await readRun(services, event);
  if (!run) return;
  const context = contextOf(services, refOf(run), run);
  if (run.ended_at !== null) await recordRunHistory(context);
  else if (event.status !== "skipped") await refreshEstimate(context, readAtMs);
}
