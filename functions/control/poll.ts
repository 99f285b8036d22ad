// Checks whichever gates or late sources are due. The workflow calls it again until one of them arrives or is given up,
// or the job has to check one.
import * as z from "zod";
import type { Platform } from "../ports/platform.ts";
import type { Wait } from "../runs/record.ts";
import { isCheckDue, settingsOf } from "../runs/waits.ts";
import { openCall, runCallSchema } from "./open-call.ts";
import { probeWaits } from "./probe-waits.ts";

const pollCallSchema = runCallSchema.extend({ names: z.array(z.string()) });

export async function answer(platform: Platform, body: unknown): Promise<{ settled: boolean }> {
  const { call, context } = await openCall(platform, pollCallSchema, body);
  const isAwaited = (wait: Wait): boolean => wait.state === "waiting" && call.names.includes(wait.name);
  const nowMs = context.clock.nowMs();
  const { needsJob } = await probeWaits(
    context,
    (wait) => isAwaited(wait) && isCheckDue(wait, settingsOf(context.job, wait)?.poll.every.ms ?? 0, nowMs),
  );
  return { settled: needsJob || context.run.waits.filter(isAwaited).length < call.names.length };
}
