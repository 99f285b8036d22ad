// A run's files. They hold users' own markup, so none is served with the site's origin.
import { stream } from "hono/streaming";
import type { RunContext } from "../runs/context.ts";
import { artifactKey } from "../runs/keys.ts";
import { notFound, type RequestContext, requestedRun } from "./request-context.ts";

const DOCS_FILE = "docs/index.html";

/** Without allow-same-origin its scripts run as nobody, and they may neither fetch nor post. */
const DOCS_POLICY =
  "sandbox allow-scripts; default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; " +
  "img-src data:; font-src data:; form-action 'none'; base-uri 'none'; frame-ancestors 'none'";

export async function fileNames({ run, services }: RunContext): Promise<string[]> {
  const folder = artifactKey(run, "");
  return (await services.store.list(folder)).map((key) => key.slice(folder.length));
}

async function send(http: RequestContext, name: string, headers: Record<string, string>): Promise<Response> {
  const context = await requestedRun(http);
  const isListed = (await fileNames(context)).includes(name);
  const file = isListed ? await context.services.store.read(artifactKey(context.run, name)) : undefined;
  if (!file) notFound("This run has no such file. It may have expired.");
  for (const [header, value] of Object.entries(headers)) http.header(header, value);
  // Cloud Run refuses a response over 32 MB unless it comes in chunks.
  http.header("Transfer-Encoding", "chunked");
  return stream(http, async (body) => void (await body.write(file.text)));
}

export function docsSite(http: RequestContext): Promise<Response> {
  return send(http, DOCS_FILE, {
    "Content-Type": "text/html; charset=utf-8",
    "Content-Security-Policy": DOCS_POLICY,
  });
}

export function artifact(http: RequestContext): Promise<Response> {
  const name = http.req.query("name") ?? "";
  return send(http, name, {
    "Content-Type": "application/octet-stream",
    "Content-Disposition": `attachment; filename="${name.replace(/^.*\//, "").replace(/[^\w.-]/g, "_")}"`,
    "Content-Security-Policy": "sandbox; default-src 'none'",
  });
}
