// Sends notices that must arrive. A possible duplicate is better than a loss.
import type { Config } from "../../config/schema.ts";
import { ServiceError } from "../../integrations/service-error.ts";
import { messageOf } from "../../lib/errors.ts";
import { isoTime } from "../../ports/clock.ts";
import type { Notice, Notifier, Receipt } from "../../ports/notifier.ts";
import { listTicks } from "../../runs/job-state.ts";
import { refOf } from "../../runs/record.ts";
import type { Services } from "../../runs/services.ts";
import { readRun, updateRun } from "../../runs/update.ts";
import { updateDocument } from "../../store/documents.ts";
import { maskedNotice, NO_CHANNEL, notifiersFor } from "../channels.ts";
import { rootOf } from "../posts.ts";
import { sendAlert } from "../send-alert.ts";
import { digest } from "../unsent-alerts.ts";
import { judgeUnsent, type RunsSince, type UnsentDecision } from "./judge.ts";
import {
  keepUnsent,
  readUnsent,
  type UnsentNotice,
  unsentFolder,
  unsentFormat,
  unsentKey,
} from "./stored.ts";

/** A try that has not reported by then has died. */
const TRY_MS = 5 * 60_000;

interface Sender {
  services: Services;
  config: Config;
  signal?: AbortSignal;
}

const isBeingSent = ({ problem, tried_at }: UnsentNotice, nowMs: number): boolean =>
  problem === null && nowMs < Date.parse(tried_at) + TRY_MS;

async function runsSince(services: Services, { job, scheduled_at }: UnsentNotice): Promise<RunsSince> {
  const run = await readRun(services, { job, scheduled_at });
  for (const tick of (await listTicks(services, job)).filter((tick) => tick > scheduled_at).reverse()) {
    const later = await readRun(services, { job, scheduled_at: tick });
    if (later?.ended_at) return { run, later };
  }
  return { run, later: undefined };
}

/**
 * For an alert outside a run's thread. It is stored before it is sent, in place of an unsent one on the same
 * `topic`, and is sent even if it can't be stored. Gives what became of it.
 */
export async function sendOrKeep(
  sender: Sender,
  topic: string,
  about: Pick<UnsentNotice, "kind" | "job" | "scheduled_at" | "notice">,
): Promise<string> {
  const { services, config } = sender;
  const { store, env, clock } = services;
  if (services.suppressEffects) return (await sendAlert(services, config, about.notice)).detail;
  const now = isoTime(clock.nowMs());
  const notice = maskedNotice(about.notice, env, config);
  const results = notifiersFor(sender).map(async (notifier) => {
    const id = digest(notifier.id, topic);
    const unsent = { ...about, id, notice, notifier: notifier.id, raised_at: now, tried_at: now };
    await keepUnsent(store, { ...unsent, problem: null }).catch(() => undefined);
    const posted = await notifier.post(notice).catch(messageOf);
    if (typeof posted === "string") {
      await keepUnsent(store, { ...unsent, problem: services.redact(posted) });
      return "not sent yet";
    }
    await store.removeAll(unsentFolder(id));
    return `posted to ${posted.destination}`;
  });
  return (await Promise.all(results)).join("; ") || NO_CHANNEL;
}

async function post(
  notifier: Notifier,
  { effect }: UnsentNotice,
  notice: Notice,
  { run }: RunsSince,
): Promise<Receipt> {
  const destination = effect?.post.channel;
  const thread = effect && run ? rootOf(run, notifier)?.ref : undefined;
  try {
    return await notifier.post(notice, destination ? { destination } : { thread, broadcast: true });
  } catch (error) {
    const isRefused = error instanceof ServiceError && !error.isTransient && !error.isOutcomeUnknown;
    if (!isRefused || !(destination || thread)) throw error;
    // An owner's channel or the run's thread may be gone for good.
    const lines = [
      ...(notice.lines ?? []),
      destination ? `It was meant for ${destination}. ${error.message}` : "",
    ];
    return notifier.post({ ...notice, lines });
  }
}

/** False when the channel failed. */
async function send(
  services: Services,
  notifier: Notifier,
  unsent: UnsentNotice,
  since: RunsSince,
  { notice, isOvertaken }: Extract<UnsentDecision, { action: "send" }>,
): Promise<boolean> {
  const { store, clock } = services;
  const trying = { ...unsent, tried_at: isoTime(clock.nowMs()), problem: null };
  let isOurs = false;
  await updateDocument(store, unsentKey(unsent.id), unsentFormat, (current) => {
    isOurs = current?.tried_at === unsent.tried_at && current.problem === unsent.problem;
    return isOurs ? trying : undefined;
  });
  if (!isOurs) return true;
  const posted = await post(notifier, unsent, notice, since).catch(messageOf);
  if (typeof posted === "string") {
    await keepUnsent(store, { ...trying, problem: services.redact(posted) });
    return false;
  }
  const { effect } = unsent;
  if (effect && since.run) {
    // So that a resume doesn't repeat it, and a recovery marks it.
    const result = { ...effect.post, ref: posted.ref, blocks: posted.blocks, isRecovered: isOvertaken };
    await updateRun(services, refOf(since.run), ({ effects }) => {
      effects[effect.id] = { state: "done", result };
    });
  }
  await store.removeAll(unsentFolder(unsent.id));
  return true;
}

/** Tries each notice that was last tried before `triedBefore`. Gives the titles that it sent. */
export async function sendUnsent(sender: Sender, triedBefore: string): Promise<string[]> {
  const { services } = sender;
  if (services.suppressEffects) return [];
  const working = new Map(notifiersFor(sender).map((notifier) => [notifier.id, notifier]));
  const sent: string[] = [];
  for (const unsent of await readUnsent(services.store)) {
    if (unsent.tried_at >= triedBefore || isBeingSent(unsent, services.clock.nowMs())) continue;
    const since = await runsSince(services, unsent);
    const decision = judgeUnsent(unsent, since);
    const notifier = working.get(unsent.notifier);
    if (decision.action === "drop") await services.store.removeAll(unsentFolder(unsent.id));
    if (decision.action !== "send" || !notifier) continue;
    // A channel that is down would cost a timeout for each notice.
    if (await send(services, notifier, unsent, since, decision)) sent.push(decision.notice.title);
    else working.delete(notifier.id);
  }
  return sent;
}

export interface UnsentView extends Pick<UnsentNotice, "kind" | "job" | "scheduled_at" | "raised_at"> {
  title: string;
  problem: string;
}

export async function viewUnsent(services: Services): Promise<UnsentView[]> {
  const views: UnsentView[] = [];
  for (const unsent of await readUnsent(services.store)) {
    const { kind, job, scheduled_at, raised_at, notice, problem } = unsent;
    if (isBeingSent(unsent, services.clock.nowMs())) continue;
    if (judgeUnsent(unsent, await runsSince(services, unsent)).action === "drop") continue;
    const why = problem ?? "The last try was cut short.";
    views.push({ kind, job, scheduled_at, raised_at, title: notice.title, problem: why });
  }
  return views;
}

export function unsentLine({ title, problem }: UnsentView): string {
  return `An alert is unsent, and the watchdog will try again: "${title}" ${problem}`;
}
