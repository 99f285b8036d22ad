// Takes the metadata server's place, to count the requests that must never be made.
import { type Server, serveOnLoopback } from "../support/servers.ts";

export interface MetadataCounter extends Server {
  requests: string[];
  /** Sends Google's Node and Python libraries here, should they look for the metadata server. */
  variables: Record<string, string>;
}

export async function startMetadataCounter(): Promise<MetadataCounter> {
  const requests: string[] = [];
  const server = await serveOnLoopback((request, response) => {
    requests.push(request.url ?? "");
    response.writeHead(404, { "metadata-flavor": "Google" }).end();
  });
  const { host } = new URL(server.endpoint);
  return { ...server, requests, variables: { GCE_METADATA_HOST: host, GCE_METADATA_IP: host } };
}
