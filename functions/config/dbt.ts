import * as z from "zod";
import { flag, listOf, localPath, positiveDuration, scalarText, text, wholeNumber } from "./values.ts";
import { varsSchema, withPlaceholders } from "./vars.ts";

export const selectorTerm = text.refine(
  (term) => !/(^|\s)-/.test(term),
  "is a dbt selector, so it can't start with -.",
);

export const selectionKeys = {
  select: listOf(selectorTerm)
    .optional()
    .describe("dbt's --select. Default: the whole project, or its default selector."),
  exclude: listOf(selectorTerm).optional().describe("dbt's --exclude."),
  selector: text.optional().describe("A selector from selectors.yml, in place of select and exclude."),
};

export interface Selection {
  select?: string[];
  exclude?: string[];
  selector?: string;
}

export function refuseMixedSelection(selection: Selection, context: z.RefinementCtx): void {
  if (selection.selector && (selection.select?.length || selection.exclude?.length)) {
    const message = "dbt ignores select and exclude beside a selector. Keep one or the other.";
    context.addIssue({ code: "custom", path: ["selector"], message });
  }
}

export const dbtSchema = z
  .strictObject({
    project_dir: localPath.describe("The folder that holds dbt_project.yml."),
    profiles_dir: localPath
      .optional()
      .describe("The folder that holds profiles.yml. Default: dbt's own search."),
    executable: localPath.optional().describe("The dbt program. Default: $SUNUP_DBT, else dbt on PATH."),
    profile: text.optional().describe("dbt's --profile."),
    target: text.optional().describe("dbt's --target."),
    threads: wholeNumber(1, 1024).optional().describe("dbt's --threads."),
    ...selectionKeys,
    vars: varsSchema
      .prefault({})
      .describe("dbt's --vars. {{ run_date }}, {{ run_date - 7d }} and {{ scheduled_at }} are filled in."),
    env: z
      .record(z.string(), withPlaceholders(scalarText))
      .prefault({})
      .describe(
        "Environment variables for dbt, with the same placeholders. ${NAME} passes on a variable, such as a secret that a model needs.",
      ),
    full_refresh: flag.prefault(false).describe("dbt's --full-refresh."),
    timeout: positiveDuration
      .refine(({ ms }) => ms <= 86_400_000, "must be at most 24h.")
      .prefault("3h")
      .describe("How long one dbt process may run before it is stopped."),
  })
  .superRefine(refuseMixedSelection);

export type DbtConfig = z.output<typeof dbtSchema>;
