import * as z from "zod";
import { duration, listOf, parsedText, wholeNumber } from "./values.ts";

const pattern = parsedText(
  (source) => {
    try {
      return source === "" ? undefined : new RegExp(source, "i");
    } catch {
      return undefined;
    }
  },
  (source) =>
    `"${source}" is not a regular expression. Put \\ before any of ( ) [ ] * + ? that is meant as text.`,
);

export const retrySchema = z.strictObject({
  attempts: wholeNumber(1, 20).prefault(3).describe("Tries per node, the first included."),
  backoff: duration
    .prefault("30s")
    .describe("The wait before the first retry. It doubles each time, up to an hour."),
  transient: listOf(pattern)
    .prefault([])
    .describe("Regular expressions for more errors to retry. Case is ignored."),
  permanent: listOf(pattern).prefault([]).describe("Regular expressions for errors never to retry."),
});

export type RetryConfig = z.output<typeof retrySchema>;
