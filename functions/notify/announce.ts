// How the heartbeat, the alert and the summary reach a channel: in one thread, and never by throwing.
// Good news is posted at most once. Bad news is kept until it is known to have arrived.

import { ServiceError } from "../integrations/service-error.ts";
import { messageOf } from "../lib/errors.ts";
import { isoTime } from "../ports/clock.ts";
import type { Notice, Notifier } from "../ports/notifier.ts";
import { EffectNotAppliedError } from "../runner/effects.ts";
import type { StepContext, StepResult } from "../runner/step.ts";
import { runId } from "../runs/keys.ts";
import { OwnershipLostError } from "../runs/update.ts";
import { maskedNotice } from "./channels.ts";
import { type Post, rootOf } from "./posts.ts";
import { keepUnsent } from "./unsent/stored.ts";
import { digest } from "./unsent-alerts.ts";

const OUTCOME_UNKNOWN = "The message may have arrived, so it is not posted again.";

export interface Announcement extends Pick<Post, "kind" | "channel" | "subjects"> {
  /** Once it is known to have arrived, the same id is never posted again in a run. */
  id: string;
  notice: Notice;
  /** Whether a reply in the thread also shows in the channel. */
  broadcast: boolean;
}

/** A text alone is a warning. */
export type NoticeProblem = { failure: string } | string | undefined;

/** A run that has halted says so in its alert. Otherwise the summary is all that says what is wrong. */
function mustArrive({ run }: StepContext, { kind, notice }: Announcement): boolean {
  return kind === "alert" || (kind === "summary" && !run.halt && notice.severity !== "succeeded");
}

/** Posts it, and gives what went wrong, if anything. */
export async function announce(
  context: StepContext,
  notifier: Notifier,
  announcement: Announcement,
): Promise<NoticeProblem> {
  const { id, notice, broadcast, ...kept } = announcement;
  const isUrgent = mustArrive(context, announcement);
  let wasTried = false;
  const post = async (): Promise<Post> => {
    wasTried = true;
    const thread = kept.channel ? undefined : rootOf(context.run, notifier)?.ref;
    try {
      const { ref, blocks } = await notifier.post(notice, { thread, broadcast, destination: kept.channel });
      return { ...kept, blocks, ref, isRoot: ref ? !thread && !kept.channel : undefined };
    } catch (error) {
      const cause = `${kept.channel ? `${kept.channel}: ` : ""}${messageOf(error)}`;
      throw isUrgent || (error instanceof ServiceError && !error.isOutcomeUnknown)
        ? new EffectNotAppliedError(cause)
        : new Error(`${cause} ${OUTCOME_UNKNOWN}`);
    }
  };
  const { kind, channel = notifier.defaultDestination } = kept;
  const what = `post the ${kind} to ${channel ? `${channel} in ` : ""}${notifier.name}`;
  const effectId = `${notifier.id}/${kind}/${id}`;
  try {
    if (isUrgent && context.run.effects[effectId]?.state === "attempted")
      await context.update(({ effects }) => delete effects[effectId]);
    const { state } = await context.once(effectId, what, post);
    if (state === "suppressed") {
      const isSimulated = await context.simulatedResult({ name: notifier.id, external: true });
      return isSimulated ? undefined : await notifier.verify?.();
    }
    return state === "outcome-unknown"
      ? `An earlier call to ${notifier.name} went unanswered. ${OUTCOME_UNKNOWN}`
      : undefined;
  } catch (error) {
    if (error instanceof OwnershipLostError) throw error;
    const failure = messageOf(error);
    if (!isUrgent || context.services.suppressEffects) return { failure };
    try {
      await keep(context, notifier, announcement, effectId, failure);
      return { failure: `${failure} The message was kept, to be sent again.` };
    } catch (storeError) {
      // The store is what failed, so this is the only chance.
      if (!wasTried) await post().catch(() => undefined);
      return { failure: `${failure} The message could not be kept: ${messageOf(storeError)}` };
    }
  }
}

function keep(
  { run, services, config, clock }: StepContext,
  notifier: Notifier,
  { kind, channel, subjects, notice }: Announcement,
  effectId: string,
  problem: string,
): Promise<void> {
  const now = isoTime(clock.nowMs());
  const isAlert = kind === "alert";
  return keepUnsent(services.store, {
    // Only a run's last summary is worth sending.
    id: digest(runId(run), isAlert ? effectId : notifier.id),
    kind: isAlert ? "alert" : "summary",
    job: run.job,
    scheduled_at: run.scheduled_at,
    notifier: notifier.id,
    notice: maskedNotice(notice, services.env, config),
    effect: { id: effectId, attempt: run.attempt, post: { kind, channel, subjects } },
    raised_at: now,
    tried_at: now,
    problem: services.redact(problem),
  });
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
