import * as z from "zod";
import { percentage } from "../percentage.ts";
import { flag, parsedText, positiveDuration, wholeNumber } from "../values.ts";

const dollars = parsedText(
  (text) => {
    const amount = /^\$?\s*((?:\d+|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d+)?)(?:\s*USD)?$/i.exec(text)?.[1];
    return amount === undefined ? undefined : Number(amount.replaceAll(",", ""));
  },
  (text) => `"${text}" is not an amount in dollars. Write it like 25 or $6.25.`,
);

export const MAX_COMPARED_NIGHTS = 60;
export const MIN_COMPARED_NIGHTS = 3;

export const costsSchema = z.strictObject({
  enabled: flag.prefault(true).describe("Whether to check costs."),
  price_per_tib: dollars.prefault(6.25).describe("BigQuery's on-demand price, in dollars per TiB billed."),
  price_per_slot_hour: dollars.optional().describe("With reservations: prices slot time, in place of bytes."),
  budget: dollars.optional().describe("Warns when a run on BigQuery costs more dollars than this."),
  time_budget: positiveDuration
    .optional()
    .describe("Warns when a run's nodes take longer than this, added up."),
  jump: percentage(10_000)
    .prefault("50%")
    .describe("Warns when a run is this much above the median of recent runs."),
  recent_nights: wholeNumber(MIN_COMPARED_NIGHTS, MAX_COMPARED_NIGHTS)
    .prefault(7)
    .describe("How many recent runs that median is taken over."),
});

export type CostsConfig = z.output<typeof costsSchema>;
