import type { Kind } from "./moves.ts";

/** The kinds of moves that histories are made of. moves.ts says what each does. */
export const KINDS: Kind[] = [
  "edit",
  "late-source",
  "test-warning",
  "transient-error",
  "kill",
  "failure",
  "failed-test",
  "broken-edit",
  "cancel",
  "give-up",
  "bad-data",
  "edit-before-resume",
  "hourly",
  "failed-batch",
  "backfill-of-batches",
];
