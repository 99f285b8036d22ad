// How the heartbeat, the alert and the summary reach a channel: once each, in one thread, and never by throwing.

import { ServiceError } from "../integrations/service-error.ts";
import { messageOf } from "../lib/errors.ts";
import type { Notice, Notifier } from "../ports/notifier.ts";
import { EffectNotAppliedError } from "../runner/effects.ts";
import type { StepContext, StepResult } from "../runner/step.ts";
import { OwnershipLostError } from "../runs/update.ts";
import { type Post, rootOf } from "./posts.ts";

const OUTCOME_UNKNOWN = "The message may have arrived, so it is not posted again.";

export interface Announcement extends Pick<Post, "kind" | "channel" | "subjects"> {
  /** The same id is never posted twice in a run. */
  id: string;
  notice: Notice;
  /** Whether a reply in the thread also shows in the channel. */
  broadcast: boolean;
}

/** A text alone is a warning. */
export type NoticeProblem = { failure: string } | string | undefined;

/** Posts it, and gives what went wrong, if anything. */
export async function announce(
  context: StepContext,
  notifier: Notifier,
  { id, notice, broadcast, ...kept }: Announcement,
): Promise<NoticeProblem> {
  const post = async (): Promise<Post> => {
    const thread = kept.channel ? undefined : rootOf(context.run, notifier)?.ref;
    try {
      const { ref, blocks } = await notifier.post(notice, { thread, broadcast, destination: kept.channel });
      return { ...kept, blocks, ref, isRoot: ref ? !thread && !kept.channel : undefined };
    } catch (error) {
      const cause = `${kept.channel ? `${kept.channel}: ` : ""}${messageOf(error)}`;
      throw error instanceof ServiceError && !error.isOutcomeUnknown
        ? new EffectNotAppliedError(cause)
        : new Error(`${cause} ${OUTCOME_UNKNOWN}`);
    }
  };
  const { kind, channel = notifier.defaultDestination } = kept;
  const what = `post the ${kind} to ${channel ? `${channel} in ` : ""}${notifier.name}`;
  try {
    const { state } = await context.once(`${notifier.id}/${kind}/${id}`, what, post);
    if (state === "withheld") {
      const isSimulated = await context.simulatedResult({ name: notifier.id, external: true });
      return isSimulated ? undefined : await notifier.verify?.();
    }
    return state === "in-doubt"
      ? `An earlier call to ${notifier.name} went unanswered. ${OUTCOME_UNKNOWN}`
      : undefined;
  } catch (error) {
    if (error instanceof OwnershipLostError) throw error;
    return { failure: messageOf(error) };
  }
}

/** A notice's text is kept whatever the channels did with it. */
export function noticeResult(text: string, data: StepResult["data"], problems: NoticeProblem[]): StepResult {
  const details = problems.flatMap((problem) =>
    typeof problem === "object" ? problem.failure : (problem ?? []),
  );
  const hasFailed = problems.some((problem) => typeof problem === "object");
  const status = hasFailed ? "failed" : details.length > 0 ? "warning" : "succeeded";
  return { status, detail: [...new Set(details), text].join("\n"), data };
}
