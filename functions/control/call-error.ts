import { shorten } from "../lib/text.ts";

/** Words for an error that the workflow caught: one of our own answers, one of Google's, or a parallel step's. */
export function describeCallError(error: unknown): string {
  const { body, message, branches } = Object(error);
  if (Array.isArray(branches) && branches[0]?.error) return describeCallError(branches[0].error.payload);
  const words = [Object(body).error, message, error].find((value) => typeof value === "string");
  return shorten(words ?? JSON.stringify(error), 4000);
}
