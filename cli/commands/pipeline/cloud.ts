// `--cloud`: the deployed pipeline. Commands read its store, and those that act go through its trigger.
import type { Reply } from "../../../functions/commands/command.ts";
import { readEndpoints, resourceNames } from "../../../functions/gcp/environment.ts";
import { type GooglePlatform, googlePlatforms } from "../../../functions/gcp/platform.ts";
import { replyFormat, replyKey } from "../../../functions/gcp/replies.ts";
import { isTransient } from "../../../functions/gcp/retry.ts";
import { messageOf, UsageError } from "../../../functions/lib/errors.ts";
import { formatDuration } from "../../../functions/lib/text.ts";
import type { Log } from "../../../functions/ports/log.ts";
import { readDocument } from "../../../functions/store/documents.ts";
import type { Project } from "../../local/project.ts";
import { WorkflowError } from "../../local/workflows/error.ts";
import type { Cli } from "../shared/cli.ts";
import { type ExecutionOutcome, executionOutcomeOf, type Pipeline, refuseOversized } from "./pipeline.ts";

const REPLY_POLL_MS = 500;
const REPLY_LIMIT_MS = 180_000;
const LONGEST_ENDING_POLL_MS = 5000;
const UNREACHABLE_LIMIT_MS = 600_000;

async function send(
  platform: GooglePlatform,
  message: Record<string, unknown>,
  trigger: string,
): Promise<Reply> {
  const { store, bus, clock } = platform;
  refuseOversized(message);
  // Fails, before anything is sent, for a pipeline that isn't deployed or whose answer we couldn't read.
  await platform.currentRelease();
  const messageId = await bus.sendCommand(message);
  for (const deadlineMs = clock.nowMs() + REPLY_LIMIT_MS; clock.nowMs() < deadlineMs; ) {
    await clock.sleep(REPLY_POLL_MS);
    const stored = await readDocument(store, replyKey(messageId), replyFormat);
    if (stored?.outcome === "accepted") return stored.reply;
    if (stored) throw new (stored.outcome === "malformed" ? UsageError : Error)(stored.reply.message);
  }
  throw new Error(
    `The command was published as message ${messageId}, but ${trigger} has not answered in ` +
      `${formatDuration(REPLY_LIMIT_MS)}. It may still be carried out. See that function's log, or run sunup doctor --cloud.`,
  );
}

async function ended({ executions, clock, log }: GooglePlatform, id: string): Promise<ExecutionOutcome> {
  log({
    severity: "INFO",
    message: `Following execution ${id}. Ctrl-C leaves it running; sunup cancel --cloud stops it.`,
  });
  let heardMs = clock.nowMs();
  for (let waitMs = REPLY_POLL_MS; ; waitMs = Math.min(waitMs * 1.5, LONGEST_ENDING_POLL_MS)) {
    await clock.sleep(waitMs);
    let outcome: Awaited<ReturnType<typeof executions.outcome>>;
    try {
      outcome = await executions.outcome(id);
    } catch (error) {
      // A run outlasts a laptop's network, but a refusal won't pass.
      if (isTransient(error) && clock.nowMs() - heardMs < UNREACHABLE_LIMIT_MS) continue;
      throw new Error(`Can't follow execution ${id}, which goes on: ${messageOf(error)}`, { cause: error });
    }
    heardMs = clock.nowMs();
    if (outcome?.failed) throw new WorkflowError(outcome.value);
    if (outcome) return executionOutcomeOf(outcome.value);
  }
}

export function cloudPipeline(cli: Cli, project: Project, log: Log): Pipeline {
  const { cloud } = project.config;
  if (!cloud)
    throw new UsageError(`--cloud needs a cloud: section in ${project.configFile}, and then sunup deploy.`);
  const platformWith = googlePlatforms({ ...cloud, endpoints: readEndpoints(cli.env) });
  const platform = platformWith({ env: cli.env, log, configDir: project.configDir });
  const trigger = `${resourceNames(cloud).functionPrefix}trigger`;
  return {
    project,
    platform,
    isLocal: false,
    send: (message) => send(platform, { by: cli.origin.by, ...message }, trigger),
    ended: ({ execution = "" }) => ended(platform, execution),
    close: async () => undefined,
  };
}
