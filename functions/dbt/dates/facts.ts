// What a plan keeps about the way in which a model depends on the run date.
import * as z from "zod";

export const dateFactsSchema = z.object({
  kind: z.enum(["microbatch", "by-date", "current"]),
  /** It reads the run date, itself or through a table, view or ephemeral model that does. */
  follows_date: z.boolean().optional(),
  /** It reads the scheduled time, so two runs on one date add different rows. */
  follows_time: z.boolean().optional(),
  /** It starts from the latest date in its own table, so one run makes up for those that were missed. */
  catches_up: z.boolean().optional(),
  /** Building one date may change or delete the rows of later ones, which must then be built again. */
  changes_later: z.boolean().optional(),
  /** It appends values that it carries over from its earlier rows, so a date can't go in before a later one. */
  carries_over: z.boolean().optional(),
  /** It takes only rows beyond the greatest value of this column in its own table. */
  watermark: z.string().optional(),
  /** It asks is_incremental(), so its first build may hold any date. */
  branches: z.boolean().optional(),
  /** The columns that may hold the run date plus `days`, likeliest first. */
  columns: z.array(z.object({ name: z.string(), days: z.number() })).optional(),
  batch: z
    .object({ size: z.enum(["hour", "day", "month", "year"]), lookback: z.number(), begin: z.number() })
    .optional(),
});

export type DateFacts = z.output<typeof dateFactsSchema>;
export type BatchSettings = NonNullable<DateFacts["batch"]>;

interface NodeWithDates {
  materialized?: string;
  dates?: DateFacts;
}

export const isDated = (node: NodeWithDates | undefined): boolean =>
  node?.dates !== undefined && node.dates.kind !== "current";

/** A current-state model whose content is that of the date that it was last built for. */
export const standsAtDate = (node: NodeWithDates | undefined): boolean =>
  node?.dates?.kind === "current" && node.dates.follows_date === true;

/** Each build replaces all of it, so one build for the current date undoes any other. */
export const isReplacedWhole = (node: NodeWithDates | undefined): boolean =>
  node?.dates?.kind === "current" && node.materialized !== "incremental";
