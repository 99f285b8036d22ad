import { existsSync, readdirSync } from "node:fs";
import { resolve } from "node:path";
import { type Command, Option } from "commander";
import { messageOf, UsageError } from "../../functions/lib/errors.ts";
import { count, shellLine } from "../../functions/lib/text.ts";
import type { RunRecord } from "../../functions/runs/record.ts";
import { servicesFor } from "../../functions/runs/services.ts";
import { readRun } from "../../functions/runs/update.ts";
import type { DeployPlan } from "../deploy/plan.ts";
import { sendAndFollow } from "./follow/run.ts";
import { openPipeline } from "./pipeline/open.ts";
import { Terminal } from "./print/terminal.ts";
import { type Cli, type CommonOptions, command, print, projectOf } from "./shared/cli.ts";

interface DeployFlags extends CommonOptions {
  plan?: boolean;
  stage?: string;
  verify?: boolean;
  force?: boolean;
}

export function registerDeploy(program: Command, cli: Cli): void {
  command(program, "deploy", "create or update the pipeline in Google Cloud")
    .addOption(new Option("--plan", "print the gcloud commands, and run none").conflicts(["verify", "force"]))
    .addOption(
      new Option("--stage <folder>", "plan, and write the files that the commands read").implies({
        plan: true,
      }),
    )
    .option("--verify", "end with a dry run in the cloud")
    .option("--force", "also apply what seems unchanged, which undoes edits made by hand")
    .action(async (options: DeployFlags) => {
      const { deployProject } = await import("../deploy/project.ts");
      const { checkedOutCommit } = await import("../deploy/commit.ts");
      const { makePlan } = await import("../deploy/plan.ts");
      const project = deployProject(projectOf(cli, options), cli.env);
      const { commit, isDirty } = await checkedOutCommit(project.dbt.projectDir, cli.env);
      const plan = await makePlan(project, commit);
      if (isDirty)
        plan.notes.push(`The release includes changes that are not in commit ${commit?.slice(0, 12)}.`);
      for (const note of plan.notes) cli.stderr.write(`Note: ${note}\n`);
      await (options.plan ? showPlan : carryOut)(cli, options, plan);
    });
}

async function showPlan(cli: Cli, options: DeployFlags, plan: DeployPlan): Promise<void> {
  const { plannedCommands } = await import("../deploy/plan.ts");
  const { writeFiles } = await import("../deploy/file-set.ts");
  if (options.stage !== undefined) {
    const folder = resolve(cli.cwd, options.stage);
    if (existsSync(folder) && readdirSync(folder).length > 0)
      throw new UsageError(`${folder} is not empty. Give --stage a new folder.`);
    writeFiles(plan.files, folder);
  }
  const { faults, stored } = plan.release;
  for (const fault of faults) cli.stderr.write(`A deploy would stop: ${fault}\n`);
  const commands = plannedCommands(plan);
  const datasets = plan.resources.flatMap(({ name, dataset }) => (dataset ? [{ name, ...dataset }] : []));
  print(cli, options, { release: stored.id, commands, datasets, faults }, () => [
    `# Release ${stored.id}. A deploy skips what is already in place, and looks up each __PLACEHOLDER__.`,
    ...commands.map(shellLine),
    ...datasets.map(
      ({ name, location, tables }) =>
        `# Through BigQuery's API: the dataset ${name} in ${location}, with ${tables.map((table) => table.name).join(", ")}`,
    ),
  ]);
}

async function carryOut(cli: Cli, options: DeployFlags, plan: DeployPlan): Promise<void> {
  const { deploy } = await import("../deploy/deploy.ts");
  const { showProgress } = await import("../deploy/progress.ts");
  const { openSession } = await import("../deploy/session.ts");
  const { verifyRelease } = await import("../deploy/verify.ts");
  const session = openSession(plan.project, showProgress(cli.stderr));
  const controller = new AbortController();
  const releaseSignals = cli.onInterrupt(() => {
    cli.stderr.write(
      "Stopping once the commands under way have ended. Press Ctrl-C again to leave at once.\n",
    );
    controller.abort();
    releaseSignals();
  });
  const deployed = await deploy(plan, session, { force: options.force, signal: controller.signal }).finally(
    releaseSignals,
  );
  const { release, applied, unchanged, removed, site_error } = deployed;
  const verified =
    options.verify &&
    (await verifyRelease(() => dryRun(cli, options), session.access).catch((cause: unknown) => {
      throw new Error(`Release ${release} is live, but could not be verified: ${messageOf(cause)}`, {
        cause,
      });
    }));
  print(cli, options, { ...deployed, verified }, () => [
    `Release ${release} is live in ${session.cloud.project}: ${count(applied.length, "change")}, ${unchanged} unchanged, ${removed.length} removed.`,
    verified === undefined
      ? "To try it without building: sunup run --cloud --mode dry-run"
      : `Its dry run ${verified ? "passed" : "failed"}.`,
    ...(site_error
      ? [
          "The site was not deployed, and runs don't need it. IAP needs a project in an organization, or set-up in the console.",
          site_error,
        ]
      : []),
  ]);
  if (verified === false || site_error) cli.exitWith(1);
}

/** The dry run's own report counts as progress, so that stdout holds one result. */
async function dryRun(cli: Cli, { config }: DeployFlags): Promise<RunRecord | undefined> {
  const aside: Cli = { ...cli, stdout: cli.stderr, exitWith() {} };
  const terminal = new Terminal(aside, {});
  const pipeline = await openPipeline(aside, { config, cloud: true }, terminal.log);
  const message = { command: "run", mode: "dry-run" };
  const reply = await pipeline.send(message);
  await sendAndFollow(aside, {}, { ...pipeline, send: async () => reply }, terminal, message);
  // `sunup run` would also exit 0 for a degraded run, and for an earlier one that is still under way.
  const run = reply.run && (await readRun(servicesFor(pipeline.platform, "dry-run"), reply.run));
  return run?.owner.execution === reply.execution ? run : undefined;
}
