import * as z from "zod";
import { percentage } from "../percentage.ts";
import { flag, listOf, parseDuration, parsedText, text, unquote } from "../values.ts";

const schemaName = parsedText(
  (name) => (/^[^.*?%,\\\n]+(\.[^.*?%,\\\n]+)?$/.test(unquote(name)) ? unquote(name) : undefined),
  (name) =>
    `"${name}" is not a schema. Write schema or database.schema, one per list item, with no wildcard.`,
);

const pattern = parsedText(
  (glob) => (/^[^%,[\]\\\n]{1,300}$/.test(unquote(glob)) ? unquote(glob) : undefined),
  (glob) =>
    `"${glob}" is not a pattern. Write one per list item, with * for any text and ? for one character.`,
);

const schemaPattern = pattern
  .refine((glob) => !glob.includes("."), "takes a schema's name alone. Put its project in database.")
  .refine((glob) => /[a-z\d].*[a-z\d]/i.test(glob), "would match almost any schema. Write it like dbt_pr_*.");

// Whoever writes 6m here may well mean months, and would lose what is six minutes old.
const BARE_M = /^[\d.]+\s*m$/i;
const age = parsedText(
  (given) => (BARE_M.test(given) ? undefined : parseDuration(given)),
  (given) =>
    BARE_M.test(given)
      ? `"${given}" could mean minutes or months. Write days, such as 180d, or min for minutes.`
      : `"${given}" is not a duration. Write a number with a unit, such as 12h or 7d.`,
);

const drop = flag.prefault(false).describe("Drops what is due. Until then the step only reports.");

const orphansSchema = z.strictObject({
  schemas: listOf(schemaName)
    .refine((schemas) => schemas.length > 0, "must name a schema.")
    .describe("The only schemas that are looked at, each as schema or database.schema."),
  older_than: age.prefault("7d").describe("How long a table must have been both unchanged and out of dbt."),
  drop,
  keep: listOf(pattern)
    .prefault([])
    .describe("Patterns for tables that are never dropped, as table or schema.table."),
  only_former_models: flag
    .prefault(true)
    .describe(
      "Drops only what an earlier run saw in the dbt project. If false, tables that people made can go too.",
    ),
  max_share: percentage(100)
    .prefault("25%")
    .describe("Nothing is dropped when more than this share of a schema's tables, rounded up, is due."),
});

const staleSchemasSchema = z.strictObject({
  match: listOf(schemaPattern)
    .refine((patterns) => patterns.length > 0, "must hold a pattern.")
    .describe("Patterns for the only schemas that may be dropped, such as dbt_pr_*."),
  database: text.optional().describe("The project or database to look in. Default: the dbt target's."),
  older_than: age
    .prefault("14d")
    .describe("How long a schema and all that it holds must have been unchanged."),
  drop,
  keep: listOf(pattern).prefault([]).describe("Patterns for schemas that are never dropped."),
  max_share: percentage(100)
    .prefault("50%")
    .describe("Nothing is dropped when more than this share of the database's schemas, rounded up, is due."),
});

export const cleanupSchema = z.strictObject({
  orphans: orphansSchema.optional().describe("Tables and views that no dbt node builds any more."),
  stale_schemas: staleSchemasSchema
    .optional()
    .describe("Whole schemas left behind, by pull requests for instance."),
  dbt_project: text
    .optional()
    .describe(
      "The dbt project's name. Needed only after renaming it, as both clean-ups stop when the name changes.",
    ),
});

export type OrphansConfig = z.output<typeof orphansSchema>;
export type StaleSchemasConfig = z.output<typeof staleSchemasSchema>;
