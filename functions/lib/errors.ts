/** The user's config or command is wrong. The command line exits 2, and nothing retries it. */
export class UsageError extends Error {}

/** Trying again cannot help, so a repeatable step that throws this is not retried. */
export class PermanentError extends Error {}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
