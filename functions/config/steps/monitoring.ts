import * as z from "zod";
import { refuseMixedSelection, selectionKeys } from "../dbt.ts";

export const monitoringSchema = z
  .strictObject({
    select: selectionKeys.select.describe(
      "dbt's --select for the monitoring models, such as tag:dbt-bigquery-monitoring.",
    ),
    exclude: selectionKeys.exclude,
    selector: selectionKeys.selector,
  })
  .superRefine(refuseMixedSelection)
  // Without either, dbt would select the whole project, and the main build would be left with nothing.
  .refine(({ select, selector }) => Boolean(selector || select?.length), "needs select or selector.");
