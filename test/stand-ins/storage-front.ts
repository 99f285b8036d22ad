// Stands in front of fake-gcs-server and adds what it lacks: the write rate, short pages, and faults.
import { request as forward, type IncomingMessage, type ServerResponse } from "node:http";
import { type Server, serveOnLoopback } from "../support/servers.ts";

const PAGE_SIZE = 3;
const MAX_NAME_BYTES = 1024;

/** `lose-answer` lets the write land and then breaks the connection. A number refuses it with that status. */
export type WriteFault = "lose-answer" | number;

export interface StorageFront extends Server {
  counts: { writes: number; throttled: number; conflicts: number; lostAnswers: number };
  /** Decides what happens to each write that the rate allows. */
  onWrite: (key: string) => WriteFault | undefined | Promise<WriteFault | undefined>;
}

function refuse(request: IncomingMessage, response: ServerResponse, code: number, message: string): void {
  request.resume().on("end", () => {
    response.writeHead(code, { "content-type": "application/json" });
    response.end(JSON.stringify({ error: { code, message, errors: [{ message }] } }));
  });
}

function writtenKey(url: URL): string | undefined {
  if (url.pathname.startsWith("/upload/")) return url.searchParams.get("name") ?? undefined;
  const copied = /\/rewriteTo\/b\/[^/]+\/o\/(.+)$/.exec(url.pathname)?.[1];
  return copied && decodeURIComponent(copied);
}

/** What fake-gcs-server would accept, though Google wouldn't or would treat differently. */
function objection(request: IncomingMessage, url: URL, key = ""): string | undefined {
  if (request.headers.authorization) return "Credentials reached a stand-in.";
  if (url.searchParams.get("uploadType") === "resumable")
    return "A resumable upload would bypass this stand-in.";
  if (url.searchParams.has("ifGenerationMatch") && !url.pathname.startsWith("/upload/")) {
    return "The emulator honours ifGenerationMatch on uploads only.";
  }
  if (Buffer.byteLength(key) > MAX_NAME_BYTES || /[\r\n]/.test(key)) return "The object's name is not valid.";
  return undefined;
}

export async function startStorageFront(upstream: string, writeIntervalMs = 1000): Promise<StorageFront> {
  const nextWriteMs = new Map<string, number>();
  const counts = { writes: 0, throttled: 0, conflicts: 0, lostAnswers: 0 };

  const server = await serveOnLoopback(async (request, response) => {
    const url = new URL(request.url ?? "", upstream);
    const key = writtenKey(url);
    const reason = objection(request, url, key);
    if (reason) return refuse(request, response, 400, reason);
    if (key && Date.now() < (nextWriteMs.get(key) ?? 0)) {
      counts.throttled += 1;
      return refuse(request, response, 429, `The object ${key} exceeded the rate limit for mutations.`);
    }
    const fault = key ? await front.onWrite(key) : undefined;
    if (typeof fault === "number")
      return refuse(request, response, fault, "A fault that the test asked for.");
    if (request.method === "GET" && url.pathname.endsWith("/o"))
      url.searchParams.set("maxResults", `${PAGE_SIZE}`);

    const headers = { ...request.headers, host: url.host };
    const forwarded = forward(url, { method: request.method, headers }, (answer) => {
      if (answer.statusCode === 412) counts.conflicts += 1;
      if (key && answer.statusCode === 200) {
        counts.writes += 1;
        nextWriteMs.set(key, Date.now() + writeIntervalMs);
        if (fault === "lose-answer") {
          counts.lostAnswers += 1;
          answer.resume();
          return void response.destroy();
        }
      }
      answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers));
    });
    request.on("error", () => forwarded.destroy()).pipe(forwarded.on("error", () => response.destroy()));
  });
  const front: StorageFront = { ...server, counts, onWrite: () => undefined };
  return front;
}
