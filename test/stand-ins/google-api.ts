// What the stand-ins for Google's REST APIs share: routing, errors, paging and faults on demand.
import { text } from "node:stream/consumers";
import { ZodError } from "zod";
import { type Server, serveOnLoopback } from "../support/servers.ts";

/** Google's answers name a project by its number, whatever the request called it. */
export const PROJECT_NUMBER = "123456789012";

const HTTP_STATUS = {
  INVALID_ARGUMENT: 400,
  FAILED_PRECONDITION: 400,
  PERMISSION_DENIED: 403,
  NOT_FOUND: 404,
  RESOURCE_EXHAUSTED: 429,
  INTERNAL: 500,
  UNIMPLEMENTED: 501,
  UNAVAILABLE: 503,
};
export type Status = keyof typeof HTTP_STATUS;

export class ApiError extends Error {
  constructor(
    readonly status: Status,
    message: string,
  ) {
    super(message);
  }
}

export interface GoogleRequest {
  /** The groups of the route's pattern. */
  parts: string[];
  query: URLSearchParams;
  body: unknown;
}

/** The pattern is matched against the whole of `METHOD /path`. */
export type GoogleRoute = [pattern: string, answer: (request: GoogleRequest) => unknown];

export interface GoogleApi extends Server {
  /** Each request so far, as `METHOD /path`. */
  requests: string[];
  /** Answers the next requests with these errors, one each. */
  failNext(...statuses: Status[]): void;
}

export async function serveGoogleApi(routes: GoogleRoute[]): Promise<GoogleApi> {
  const requests: string[] = [];
  const faults: Status[] = [];

  function answer(line: string, query: URLSearchParams, body: string): unknown {
    requests.push(line);
    const fault = faults.shift();
    if (fault) throw new ApiError(fault, "A fault that the test asked for.");
    for (const [pattern, handle] of routes) {
      const match = new RegExp(`^${pattern}$`).exec(line);
      if (match) return handle({ parts: match.slice(1), query, body: body ? JSON.parse(body) : {} });
    }
    // Not 404, which an adapter would take for a resource that is gone.
    throw new ApiError("UNIMPLEMENTED", `The stand-in has no ${line}`);
  }

  const server = await serveOnLoopback(async (request, response) => {
    const url = new URL(request.url ?? "", "http://127.0.0.1");
    response.setHeader("content-type", "application/json");
    try {
      if (request.headers.authorization)
        throw new ApiError("PERMISSION_DENIED", "Credentials reached a stand-in.");
      response.end(
        JSON.stringify(
          await answer(`${request.method} ${url.pathname}`, url.searchParams, await text(request)),
        ),
      );
    } catch (error) {
      const isBadRequest = error instanceof ZodError || error instanceof SyntaxError;
      const status =
        error instanceof ApiError ? error.status : isBadRequest ? "INVALID_ARGUMENT" : "INTERNAL";
      response.statusCode = HTTP_STATUS[status];
      response.end(
        JSON.stringify({ error: { code: HTTP_STATUS[status], status, message: (error as Error).message } }),
      );
    }
  });
  return { ...server, requests, failNext: (...statuses) => void faults.push(...statuses) };
}

/** Two items a page, whatever was asked for, so a reader that ignores the token misses some. */
export function pageOf(field: string, items: unknown[], query: URLSearchParams): Record<string, unknown> {
  const start = Number(query.get("pageToken") || 0);
  const end = start + 2;
  return {
    ...(items.length > start && { [field]: items.slice(start, end) }),
    ...(items.length > end && { nextPageToken: String(end) }),
  };
}

/** An enum's value as the request asked for it: by name, or by number. */
export function enumValue(names: readonly string[], name: string, query: URLSearchParams): string | number {
  return query.get("$alt")?.includes("enum-encoding=int") && names.includes(name)
    ? names.indexOf(name)
    : name;
}
