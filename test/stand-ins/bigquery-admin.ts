// BigQuery's datasets and tables as resources, with the access lists and etags that the emulator ignores.
import { serveOnLoopback } from "../support/servers.ts";

export async function startBigQueryAdmin() {
  const resources = new Map<string, Record<string, unknown>>();
  /** Each is refused once, as an account is just after it was made. */
  const newAccounts = new Set<string>();
  let changes = 0;
  function answer(method: string, path: string, body, ifMatch?: string): [number, unknown] {
    const id = method === "POST" && (body.tableReference?.tableId ?? body.datasetReference.datasetId);
    const key = id ? `${path}/${id}` : path;
    const found = resources.get(key);
    if (id ? found : !found) return [id ? 409 : 404, { error: { message: key } }];
    if (ifMatch && ifMatch !== found?.etag) return [412, { error: { message: "stale etag" } }];
    const unknown = body?.access?.find(({ userByEmail }) => newAccounts.delete(userByEmail));
    if (unknown)
      return [400, { error: { message: `Service account ${unknown.userByEmail} does not exist.` } }];
    const owners = id &&
      !body.tableReference && { access: [{ role: "OWNER", specialGroup: "projectOwners" }] };
    if (method !== "GET") resources.set(key, { ...owners, ...found, ...body, etag: String(++changes) });
    return [200, resources.get(key)];
  }
  const server = await serveOnLoopback(async (request, response) => {
    const body = JSON.parse(Buffer.concat(await request.toArray()).toString() || "null");
    const [status, json] = answer(
      request.method,
      request.url.replace(/^.*?datasets/, "datasets"),
      body,
      request.headers["if-match"],
    );
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(json));
  });
  return { ...server, resources, newAccounts };
}
