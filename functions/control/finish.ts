import type { Platform } from "../ports/platform.ts";
import type { RunStatus } from "../runs/record.ts";
import { resendEvents } from "../runs/update.ts";
import { closeRun } from "./close.ts";
import { openCall, runCallSchema } from "./open-call.ts";

export async function answer(
  platform: Platform,
  body: unknown,
): Promise<{ outcome: "finished"; status: RunStatus }> {
  const { context } = await openCall(platform, runCallSchema, body);
  await closeRun(context);
  // No later change would carry `run.finished` along if its first publish failed.
  await resendEvents(context.services, context.run);
  return { outcome: "finished", status: context.run.status };
}
