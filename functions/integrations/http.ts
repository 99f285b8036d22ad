// The one way to call an outside service. A call either gives a whole answer or throws a ServiceError.

import pRetry from "p-retry";
import type { z } from "zod";
import { masker } from "../lib/secrets.ts";
import { formatDuration, shorten } from "../lib/text.ts";
import { systemClock } from "../ports/clock.ts";
import {
  BadResponseError,
  type HttpFailure,
  networkFailure,
  ServiceError,
  statusFailure,
} from "./service-error.ts";

const MAX_ANSWER_MEGABYTES = 32;
const MAX_RETRY_AFTER_MS = 60_000;
const MAX_QUOTED_CHARACTERS = 300;

/** How a call is timed and retried. Every field has a default. */
export interface RetryOptions {
  /** For one attempt, from connecting to the body's last byte. Default 30 s. */
  timeoutMs?: number;
  /** Counts the first. Default 3. */
  attempts?: number;
  /** The first pause, which then doubles. Default 500. */
  backoffMs?: number;
  /** Ends the call in flight and any pause. */
  signal?: AbortSignal;
}

export interface Service extends RetryOptions {
  /** Starts every error message: "Metabase". */
  name: string;
  baseUrl: string;
  headers?: Record<string, string>;
  /** Masked wherever the service echoes them. */
  secrets?: string[];
  /** Named in the message for a 401 or 403: "$METABASE_API_KEY". */
  keyName?: string;
}

export interface Call extends Pick<RetryOptions, "timeoutMs" | "attempts"> {
  /** Default GET. */
  method?: string;
  /** Appended to the base URL, and quoted in errors. Encode any part that comes from a user. */
  path: string;
  query?: Record<string, string | number | boolean> | [string, string | number][];
  json?: unknown;
  body?: string;
  headers?: Record<string, string>;
  /** Whether doing it twice is harmless. Default: only GET. Others are retried only when surely not acted on. */
  repeatable?: boolean;
  /** Statuses beyond 2xx that are handed to the caller, such as 404. */
  accept?: number[];
  /** Default 32. */
  maxAnswerMegabytes?: number;
}

export interface HttpResponse {
  status: number;
  headers: Headers;
  text: string;
}

export interface HttpClient {
  /** `read` runs within each attempt, and may throw BadResponseError. */
  call<T>(call: Call, read: (answer: HttpResponse) => T): Promise<T>;
  text(call: Call): Promise<HttpResponse>;
  json<T>(call: Call, schema: z.ZodType<T>): Promise<T>;
}

/** The answer's JSON. A 200 that holds an error instead fails the schema, and is quoted. */
export function readJson<T>({ status, text }: HttpResponse, schema: z.ZodType<T>): T {
  const facts = { status, said: text, isOutcomeUnknown: true };
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    throw new BadResponseError({
      ...facts,
      what: `answered ${status} with a body that is not whole JSON`,
      isTransient: true,
    });
  }
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  const place = parsed.error.issues[0]?.path.join(".");
  const what = `answered ${status} with an unexpected body${place ? ` (at ${place})` : ""}`;
  throw new BadResponseError({ ...facts, what });
}

async function readBody(response: Response, maxMegabytes = MAX_ANSWER_MEGABYTES): Promise<string> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of response.body ?? []) {
    bytes += chunk.length;
    if (bytes > maxMegabytes * 2 ** 20) {
      const what = `answered with more than ${maxMegabytes} MB`;
      throw new BadResponseError({ what, isOutcomeUnknown: true });
    }
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}

async function attempt(service: Service, call: Call): Promise<HttpResponse> {
  const timeoutMs = call.timeoutMs ?? service.timeoutMs ?? 30_000;
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), timeoutMs);
  const signal = service.signal ? AbortSignal.any([service.signal, timeout.signal]) : timeout.signal;
  try {
    const headers = new Headers({ "user-agent": "sunup", ...service.headers, ...call.headers });
    if (call.json !== undefined && !headers.has("content-type"))
      headers.set("content-type", "application/json");
    const query = call.query ? `?${new URLSearchParams(call.query as Record<string, string>)}` : "";
    const body = call.json === undefined ? call.body : JSON.stringify(call.json);
    const request = { method: call.method, headers, body, redirect: "manual", signal } as const;
    const response = await fetch(service.baseUrl + call.path + query, request);
    const text = await readBody(response, call.maxAnswerMegabytes);
    return { status: response.status, headers: response.headers, text };
  } catch (error) {
    if (error instanceof BadResponseError) throw error;
    if (!timeout.signal.aborted)
      throw new BadResponseError(networkFailure(error, URL.parse(service.baseUrl)?.host ?? ""));
    const limit = timeoutMs < 1000 ? `${timeoutMs}ms` : formatDuration(timeoutMs);
    throw new BadResponseError({
      what: `did not answer within ${limit}`,
      isTransient: true,
      isOutcomeUnknown: true,
    });
  } finally {
    clearTimeout(timer);
  }
}

function describe(service: Service, call: Call, failure: HttpFailure, attempts: number): ServiceError {
  // Masked before it is cut, or half a secret could remain.
  const mask = masker(service.secrets ?? []);
  const said = shorten(
    mask(failure.said ?? "")
      .replace(/\s+/g, " ")
      .trim(),
    MAX_QUOTED_CHARACTERS,
  );
  const line = `${call.method ?? "GET"} ${call.path}`.trim() + (attempts > 1 ? `, ${attempts} attempts` : "");
  const waitMs = failure.retryAfterMs ?? 0;
  const advice =
    waitMs > MAX_RETRY_AFTER_MS ? `It asks for a pause of ${formatDuration(waitMs)}.` : failure.advice;
  const sentence = `${service.name} ${failure.what} (${mask(line)})${said && `: ${said}`}`.replace(
    /[.]?$/,
    ".",
  );
  return new ServiceError(advice ? `${sentence} ${advice}` : sentence, failure);
}

export function httpClient(service: Service): HttpClient {
  const { signal } = service;

  async function call<T>(request: Call, read: (answer: HttpResponse) => T): Promise<T> {
    const isRepeatable = request.repeatable ?? (request.method ?? "GET") === "GET";
    let attempts = 0;
    try {
      return await pRetry(
        async () => {
          attempts += 1;
          const answer = await attempt(service, request);
          if (answer.status < 300 || request.accept?.includes(answer.status)) return read(answer);
          throw new BadResponseError(statusFailure(answer, service.keyName));
        },
        {
          retries: (request.attempts ?? service.attempts ?? 3) - 1,
          minTimeout: service.backoffMs ?? 500,
          signal,
          async shouldRetry({ error }) {
            if (!(error instanceof BadResponseError)) return false;
            const { isTransient, isOutcomeUnknown, retryAfterMs = 0 } = error.failure;
            if (!isTransient || (isOutcomeUnknown && !isRepeatable) || retryAfterMs > MAX_RETRY_AFTER_MS)
              return false;
            await systemClock.sleep(retryAfterMs, signal);
            return true;
          },
        },
      );
    } catch (error) {
      const stopped = {
        what: "had not answered when the step was stopped",
        isTransient: true,
        isOutcomeUnknown: attempts > 0,
      };
      if (signal?.aborted) throw describe(service, request, stopped, attempts);
      throw error instanceof BadResponseError ? describe(service, request, error.failure, attempts) : error;
    }
  }

  return {
    call,
    text: (request) => call(request, (answer) => answer),
    json: (request, schema) => call(request, (answer) => readJson(answer, schema)),
  };
}
