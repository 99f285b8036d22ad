import * as z from "zod";
import { percentage } from "../percentage.ts";
import { columnName, duration, flag, listOf, oneOf, parsedText, tableName, text } from "../values.ts";

/** A transfer's resource name, or its address in the Cloud console. */
export const transferConfig = parsedText(
  (text) => {
    const name = /^\/?(projects\/[\w.:-]+\/(?:locations\/[\w-]+\/)?transferConfigs\/[\w-]+)\/?$/.exec(
      text,
    )?.[1];
    const page =
      /^https:\/\/console\.cloud\.google\.com\/bigquery\/transfers\/locations\/([\w-]+)\/configs\/([\w-]+).*[?&]project=([\w.:-]+)/.exec(
        text,
      );
    return page ? `projects/${page[3]}/locations/${page[1]}/transferConfigs/${page[2]}` : name;
  },
  (text) => `"${text}" is not a transfer. Write its resource name: projects/P/locations/L/transferConfigs/C.`,
);

export const NO_MARKER =
  "Deliveries can be told apart only by a column that is the same on all rows of one, such as its load time. " +
  "Line item ids change between deliveries, so they cannot stand in for it.";

export const awsCostsSchema = z.strictObject({
  table: tableName
    .refine((table) => table.includes("."), "needs its schema: write schema.table.")
    .describe("The table that the cost and usage report is appended to."),
  delivery_column: columnName.describe(
    "Its column that is the same on all rows of one delivery, and greater on a later one.",
  ),
  payer_column: columnName.optional().describe("Default: bill_payer_account_id, in any of AWS's spellings."),
  period_column: columnName
    .optional()
    .describe("Default: bill_billing_period_start_date, in any of AWS's spellings."),
  usage_column: columnName
    .optional()
    .describe("When each line's usage began. Default: line_item_usage_start_date, if the table has it."),
  complete_at: percentage(100)
    .prefault("100%")
    .describe("A delivery is whole only with at least this share of the rows of the whole one before it."),
  whole_deliveries: listOf(text)
    .prefault([])
    .describe(
      "Values of delivery_column, in quotes, whose deliveries you know to be whole although they are smaller.",
    ),
  settle_time: duration
    .prefault("30s")
    .refine(({ ms }) => ms <= 240_000, "can be at most 4 minutes. To wait longer for a load, use a gate.")
    .describe("How long a period's row counts must stand still before anything is removed from it."),
  on_incomplete: oneOf(["keep", "remove"])
    .prefault("keep")
    .describe(
      "What to do with a newer delivery that is incomplete: keep it, as it may still be loading, or remove it.",
    ),
  min_gap: duration
    .prefault("10m")
    .describe("Load times closer than this may be batches of one delivery, so neither replaces the other."),
  loads_in_batches: flag
    .prefault(false)
    .describe("Load times within min_gap are always batches of one delivery, and never a repeated load."),
});

export type AwsCostsConfig = z.output<typeof awsCostsSchema>;
