import type { Kind } from "./moves.ts";

/**
 * The kinds of moves that histories are made of. moves.ts says what each does. To try others, or more histories:
 * LIFE_KINDS=release,kill LIFE_COUNT=50 npx vitest run test/life/life.test.ts
 */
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
  "overtaken-resume",
  "backfill-of-batches",
];
