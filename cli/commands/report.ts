import { writeFile } from "node:fs/promises";
import { resolve } from "node:path";
import type { Command } from "commander";
import { servicesOf } from "../../functions/commands/run.ts";
import { messageOf, UsageError } from "../../functions/lib/errors.ts";
import { findRun, noRunMessage } from "../../functions/runs/job-state.ts";
import { requireDocument } from "../../functions/store/documents.ts";
import { openToRead } from "./pipeline/open.ts";
import { type Cli, print, type RunOptions, runCommand, selectorOf } from "./shared/cli.ts";

export function registerReport(program: Command, cli: Cli): void {
  runCommand(program, "report", "gather a run's warnings and errors")
    .option("--html <file>", "write the report as one self-contained HTML file")
    .action(async (options: RunOptions & { html?: string }) => {
      const { reportKey } = await import("../../functions/features/reports/save.ts");
      const { reportFormat, totalsOf } = await import("../../functions/features/reports/report.ts");
      const { reportHtml } = await import("../../functions/features/reports/html.ts");
      const { reportLines } = await import("../../functions/features/reports/text.ts");
      const selector = selectorOf(options);
      const pipeline = await openToRead(cli, options);
      const services = servicesOf(pipeline.platform, selector);
      const run = await findRun(services, selector);
      if (!run) {
        const note = noRunMessage(selector);
        return print(cli, options, { status: null, errors: 0, warnings: 0, causes: [], note }, () => [note]);
      }
      await pipeline.send({
        command: "report",
        job: run.job,
        scheduled_at: run.scheduled_at,
        mode: run.mode,
      });
      await pipeline.close();
      const report = await requireDocument(services.store, reportKey(run, "json"), reportFormat);
      if (options.html === undefined) return print(cli, options, report, () => reportLines(report));

      const html = resolve(cli.cwd, options.html);
      await writeFile(html, await reportHtml(report)).catch((error) => {
        throw new UsageError(`--html: ${messageOf(error)}`);
      });
      print(cli, options, { ...report, html }, () => [totalsOf(report), `Wrote ${html}`]);
    });
}
