import * as z from "zod";
import { parseInput } from "../config/problems.ts";
import type { Platform } from "../ports/platform.ts";
import { openRun, type RunContext } from "../runs/context.ts";
import { type RunRef, runRefSchema } from "../runs/record.ts";
import { servicesFor } from "../runs/services.ts";

export const runCallSchema = z.object({ run: runRefSchema });

/** Reads the body of a control step's call, and opens the run that it names. */
export async function openCall<Call extends { run: RunRef }>(
  platform: Platform,
  schema: z.ZodType<Call>,
  body: unknown,
): Promise<{ call: Call; context: RunContext }> {
  const call = parseInput("The workflow's call", schema, body);
  return { call, context: await openRun(servicesFor(platform, call.run.mode), call.run) };
}
