// Receives the workflow's calls.
import type { Platform } from "../ports/platform.ts";
import { type HttpAnswer, handleCall } from "./calls.ts";

/** Twice what all of a workflow's variables may hold together. */
const MAX_BODY_MEGABYTES = 1;

export async function onCall(
  platform: Platform,
  step: string,
  { body, rawBody }: { body: unknown; rawBody?: Uint8Array },
): Promise<HttpAnswer> {
  if ((rawBody?.byteLength ?? 0) <= MAX_BODY_MEGABYTES * 2 ** 20) return handleCall(platform, step, body);
  // Not 413, which the workflow would retry.
  return {
    code: 400,
    body: { error: `The call to ${step} is larger than the limit of ${MAX_BODY_MEGABYTES} MB.` },
  };
}
