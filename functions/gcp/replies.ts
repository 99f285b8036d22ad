// Pub/Sub carries no answer, so the trigger leaves one in the store, under the id that the publisher was given.
import * as z from "zod";
import { type DocumentOf, defineFormat } from "../store/documents.ts";

export const replyFormat = defineFormat(1, {
  /** `malformed`: the command was wrong. `failed`: it was right, but can't be carried out. */
  outcome: z.enum(["accepted", "malformed", "failed"]),
  reply: z.looseObject({ message: z.string() }),
});

export type StoredReply = DocumentOf<typeof replyFormat>;

export function replyKey(messageId: string): string {
  return `replies/${encodeURIComponent(messageId)}.json`;
}
