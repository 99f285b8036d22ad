// What went wrong with a call to an outside service, in words for a person and in facts for a caller.
import { messageOf, PermanentError } from "../lib/errors.ts";

export interface HttpFailure {
  /** Completes a sentence that starts with the service's name: "answered 500". */
  what: string;
  /** What the service said. Untrusted, and of any length. */
  said?: string;
  advice?: string;
  status?: number;
  /** The same call may work later. */
  isTransient?: boolean;
  /** The service may have acted on the call. */
  isOutcomeUnknown: boolean;
  retryAfterMs?: number;
}

/** The client has spent its retries by the time it throws this, so a step is not retried on top of them. */
export class ServiceError extends PermanentError {
  readonly status: number | undefined;
  readonly isTransient: boolean;
  readonly isOutcomeUnknown: boolean;

  constructor(
    message: string,
    facts: Partial<Pick<HttpFailure, "status" | "isTransient" | "isOutcomeUnknown">> = {},
  ) {
    super(message);
    this.status = facts.status;
    this.isTransient = facts.isTransient ?? false;
    this.isOutcomeUnknown = facts.isOutcomeUnknown ?? false;
  }
}

/** Thrown by a reader that finds an error inside an answer. The client turns it into a ServiceError. */
export class BadResponseError extends Error {
  constructor(readonly failure: HttpFailure) {
    super(failure.what);
  }
}

const NEVER_CONNECTED = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|UND_ERR_CONNECT_TIMEOUT)$/;
const BAD_TLS = /CERT|SSL|TLS|SIGNATURE/;
const TLS_BROKE_OFF = /RECORD_MAC|UNEXPECTED_EOF/;

/** An open connection can fail with the codes of one that never opened, and a garbled answer can have no code. */
function isSurelyUnsent({ code, syscall, name }: NodeJS.ErrnoException): boolean {
  if (syscall === "read" || syscall === "write" || name === "HTTPParserError") return false;
  return !code || NEVER_CONNECTED.test(code) || (BAD_TLS.test(code) && !TLS_BROKE_OFF.test(code));
}

export function networkFailure(error: unknown, host: string): HttpFailure {
  const cause = (error as Error).cause as NodeJS.ErrnoException | undefined;
  const code = cause?.code ?? "";
  if (!cause) {
    // The request was never built. The error quotes the offending header or address, so it is left out.
    const what = "was not called: its address or key holds characters that HTTP does not allow";
    return { what, isTransient: false, isOutcomeUnknown: false };
  }
  if (isSurelyUnsent(cause)) {
    const what = `could not be reached at ${host} (${code || messageOf(cause)})`;
    return { what, isTransient: NEVER_CONNECTED.test(code), isOutcomeUnknown: false };
  }
  return {
    what: `cut the connection before its answer was whole (${code || messageOf(cause)})`,
    isTransient: true,
    isOutcomeUnknown: true,
  };
}

function retryAfterMs(headers: Headers): number | undefined {
  const value = headers.get("retry-after");
  if (!value) return undefined;
  const ms = /^[\d.]+$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now();
  return Number.isNaN(ms) ? undefined : Math.max(ms, 0);
}

/** GitHub's hourly limit sends no Retry-After, only the second at which it starts afresh. */
function untilLimitResetsMs(headers: Headers): number | undefined {
  if (headers.get("x-ratelimit-remaining") !== "0") return undefined;
  return Math.max(Number(headers.get("x-ratelimit-reset")) * 1000 - Date.now(), 0) || 0;
}

export function statusFailure(
  { status, headers, text }: { status: number; headers: Headers; text: string },
  keyName?: string,
): HttpFailure {
  const waitMs =
    retryAfterMs(headers) ?? ([403, 429].includes(status) ? untilLimitResetsMs(headers) : undefined);
  // GitHub reports a rate limit as 403.
  const isLimited = status === 429 || (status === 403 && waitMs !== undefined);
  const location = status >= 300 && status < 400 && headers.get("location")?.split("?")[0];
  const isRefused = (status === 401 || status === 403) && !isLimited;
  return {
    what: `answered ${status}${isLimited ? " (too many requests)" : ""}`,
    said: location ? `moved to ${location}` : text,
    advice: location
      ? "Redirects are not followed, since the key would travel with them. Check the address."
      : isRefused && keyName
        ? `Check ${keyName} and its rights.`
        : undefined,
    status,
    isTransient: isLimited || status === 408 || status >= 500,
    isOutcomeUnknown: status >= 500,
    retryAfterMs: waitMs,
  };
}
