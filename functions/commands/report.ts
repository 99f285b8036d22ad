import * as z from "zod";
import { totalsOf } from "../features/reports/report.ts";
import { reportFor, reportKey } from "../features/reports/save.ts";
import { contextOf } from "../runs/context.ts";
import { requireRun } from "../runs/job-state.ts";
import { refOf } from "../runs/record.ts";
import { runSelectorKeys } from "../runs/request.ts";
import { noteTaskEvent, taskRequestOf } from "../tasks/events.ts";
import { defineCommand } from "./command.ts";
import { servicesOf } from "./run.ts";

/** The report stays in the store, and the reply says where. */
export const report = defineCommand(z.strictObject(runSelectorKeys), async (platform, selector, origin) => {
  const services = servicesOf(platform, selector);
  const run = await requireRun(services, selector);
  const context = contextOf(services, refOf(run), run);
  const made = await reportFor(context);
  const { job, run_date, scheduled_at, errors, warnings } = made;
  const message = totalsOf(made);
  const [json, html] = (["json", "html"] as const).map((kind) => services.store.locate(reportKey(run, kind)));
  const request = {
    ...taskRequestOf(origin, context.config, "report", run.mode, selector),
    job,
    run_date,
    scheduled_at,
  };
  await noteTaskEvent(services, request, {
    type: "task.finished",
    status: "succeeded",
    detail: message,
    metadata: { html },
  });
  return { message, run: refOf(run), data: { errors, warnings, json, html } };
});
