// What a run has posted to Slack. Each post is a once-only effect, so the run's record is its memory.

import type { RunRecord } from "../../runs/record.ts";
import type { Block } from "./blocks.ts";
import type { MessageRef } from "./client.ts";

export const POST_PREFIX = "slack/";

export interface Post {
  kind: "heartbeat" | "alert" | "summary";
  /** Absent with a webhook. */
  ref?: MessageRef;
  /** The run's thread hangs from this message. */
  isRoot?: boolean;
  /** An owner's channel. Absent for the run's own. */
  channel?: string;
  /** What it told people, so that no later post tells them again. */
  subjects?: string[];
  /** An alert's content, which an edit has to send again. */
  blocks?: Block[];
  isRecovered?: boolean;
}

/** The stored objects themselves: within `context.update`, a change to one is saved. */
export function postsOf(run: RunRecord): Post[] {
  return Object.entries(run.effects).flatMap(([id, { state, result }]) =>
    id.startsWith(POST_PREFIX) && state === "done" ? [result as Post] : [],
  );
}

export function rootOf(run: RunRecord): Post | undefined {
  return postsOf(run).find(({ isRoot }) => isRoot);
}

export function openAlerts(run: RunRecord): Post[] {
  return postsOf(run).filter(({ kind, isRecovered }) => kind === "alert" && !isRecovered);
}
