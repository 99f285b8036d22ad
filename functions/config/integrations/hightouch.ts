import * as z from "zod";
import { cron } from "../schedule.ts";
import { flag, httpUrl, listOf, scalarText, text } from "../values.ts";

export const hightouchSchema = z.strictObject({
  url: httpUrl
    .prefault("https://api.hightouch.com/api/v1")
    .describe("Hightouch's API. The key comes from $HIGHTOUCH_API_KEY."),
  auto_deploy: flag
    .prefault(false)
    .describe("After a successful run, deploys a model whose SQL changed only in dbt, without asking."),
  drift_cron: cron
    .prefault("30 */6 * * *")
    .describe("When the deployed pipeline checks for drift, in schedule.time_zone."),
  syncs: listOf(scalarText.pipe(text))
    .prefault([])
    .describe("The syncs to trigger after a successful run, each by its slug or its id."),
});

export type HightouchConfig = z.output<typeof hightouchSchema>;
