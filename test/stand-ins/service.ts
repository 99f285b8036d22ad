// What the stand-ins for outside services share: routing, a record of requests, and faults on demand.
import type { IncomingHttpHeaders, ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { type Server, serveOnLoopback } from "../support/servers.ts";

export interface ServiceRequest {
  /** `METHOD /path` */
  line: string;
  query: URLSearchParams;
  headers: IncomingHttpHeaders;
  text: string;
  /** The body, where it is JSON. */
  json: unknown;
}

/** A string body is sent as plain text, and anything else as JSON. */
export interface StandInReply {
  status?: number;
  headers?: Record<string, string>;
  body?: unknown;
}

/** Thrown by a route to answer early. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    readonly body: unknown,
  ) {
    super(`refused with ${status}`);
  }
}

/** The pattern is matched against the whole of `METHOD /path`, and its groups follow the request. */
export type Route = [
  pattern: string,
  answer: (request: ServiceRequest, ...groups: string[]) => StandInReply | Promise<StandInReply>,
];

/**
 * A Reply and `hang` strike before the route runs. With the others the route has had its effect:
 * `drop` closes the connection unanswered, `cut-off` closes it halfway through the body, `stall` stops there.
 */
export type StandInFault = StandInReply | "hang" | "drop" | "cut-off" | "stall";

export interface StandIn extends Server {
  requests: ServiceRequest[];
  /** The requests whose line holds a match. */
  received(pattern: string | RegExp): ServiceRequest[];
  /** Strikes requests whose line holds a match for `on` (default: all), `times` times (default: until healed). */
  fail(fault: StandInFault, options?: { on?: string | RegExp; times?: number }): void;
  heal(): void;
  /** Resolves once a matching request has come in. */
  reached(pattern: string | RegExp): Promise<void>;
}

function parseJson(body: string): unknown {
  try {
    return JSON.parse(body);
  } catch {
    return undefined;
  }
}

function send(
  response: ServerResponse,
  { status = 200, headers, body = "" }: StandInReply,
  fault?: StandInFault,
): void {
  const isText = typeof body === "string";
  const bytes = Buffer.from(isText ? body : JSON.stringify(body));
  if (fault === "drop") return void response.destroy();
  response.writeHead(status, { "content-type": isText ? "text/plain" : "application/json", ...headers });
  if (fault !== "cut-off" && fault !== "stall") return void response.end(bytes);
  response.write(bytes.subarray(0, bytes.length / 2), () => fault === "cut-off" && response.destroy());
}

/** `admit` sees every request before its route does, and may throw a Refusal. */
export async function serveStandIn(
  routes: Route[],
  admit?: (request: ServiceRequest) => void,
): Promise<StandIn> {
  const requests: ServiceRequest[] = [];
  const listeners = new Set<() => void>();
  let faults: { fault: StandInFault; on: string | RegExp; times: number }[] = [];
  const received: StandIn["received"] = (pattern) => requests.filter(({ line }) => line.match(pattern));

  async function answer(request: ServiceRequest): Promise<StandInReply> {
    try {
      admit?.(request);
      for (const [pattern, handle] of routes) {
        const match = new RegExp(`^${pattern}$`).exec(request.line);
        if (match) return await handle(request, ...match.slice(1));
      }
      // Not 404, which a client would take for a thing that is gone.
      return { status: 501, body: `The stand-in has no ${request.line}` };
    } catch (error) {
      return error instanceof Refusal ? error : { status: 500, body: `The stand-in broke: ${error}` };
    }
  }

  const server = await serveOnLoopback(async (incoming, response) => {
    const url = new URL(incoming.url ?? "", "http://127.0.0.1");
    const body = await text(incoming).catch(() => undefined);
    if (body === undefined) return;
    const line = `${incoming.method} ${url.pathname}`;
    const request = {
      line,
      query: url.searchParams,
      headers: incoming.headers,
      text: body,
      json: parseJson(body),
    };
    requests.push(request);
    for (const listener of listeners) listener();
    const due = faults.find(({ on, times }) => times > 0 && line.match(on));
    if (due) due.times -= 1;
    if (due?.fault === "hang") return;
    send(response, typeof due?.fault === "object" ? due.fault : await answer(request), due?.fault);
  });

  return {
    ...server,
    requests,
    received,
    fail: (fault, { on = "", times = Infinity } = {}) => void faults.push({ fault, on, times }),
    heal() {
      faults = [];
    },
    reached: (pattern) =>
      new Promise((resolve) => {
        const check = (): void => void (received(pattern).length > 0 && resolve());
        listeners.add(check);
        check();
      }),
  };
}
