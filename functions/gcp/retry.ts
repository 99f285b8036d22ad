import pRetry from "p-retry";

const PASSING_HTTP_STATUSES = [408, 429, 500, 502, 503, 504];
// The generated clients report gRPC's codes, also over REST: deadline, exhausted, internal and unavailable.
const PASSING_GRPC_CODES = [4, 8, 13, 14];
const BROKEN_CONNECTION =
  /^(ECONN\w+|EPIPE|ETIMEDOUT|EAI_AGAIN|ENOTFOUND|ENETUNREACH|ERR_STREAM_PREMATURE_CLOSE)$/;
const GRPC_NOT_FOUND = 5;

export interface GoogleRetryOptions {
  retries: number;
  /** Each wait is between this and twice this, and grows by half each time, up to ten seconds. */
  firstWaitMs: number;
}

export function codeOf(error: unknown): unknown {
  return (error as { code?: unknown } | undefined)?.code;
}

export function isNotFound(error: unknown): boolean {
  return codeOf(error) === 404 || codeOf(error) === GRPC_NOT_FOUND;
}

/** Whether the same request may well succeed in a moment. */
export function isTransient(error: unknown): boolean {
  const code = codeOf(error);
  if (typeof code === "number") return [...PASSING_HTTP_STATUSES, ...PASSING_GRPC_CODES].includes(code);
  const timedOut = (error as { type?: unknown } | undefined)?.type === "request-timeout";
  return timedOut || BROKEN_CONNECTION.test(String(code));
}

/** Repeats a request that is safe to repeat. `attempt` counts from 1. */
export function withRetries<Result>(
  request: (attempt: number) => Promise<Result>,
  { retries, firstWaitMs }: GoogleRetryOptions = { retries: 3, firstWaitMs: 250 },
): Promise<Result> {
  return pRetry(request, {
    retries,
    minTimeout: firstWaitMs,
    maxTimeout: 10_000,
    factor: 1.5,
    randomize: true,
    shouldRetry: ({ error }) => isTransient(error),
  });
}
