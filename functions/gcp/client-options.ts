// Constructor options for Google's clients. An emulator gets no credentials, and the client never looks for any.
import type { AuthClient } from "google-auth-library";
import { type CloudEnvironment, emulatorOf, type GoogleService } from "./environment.ts";

type Target = Pick<CloudEnvironment, "project" | "endpoints">;

interface ClientOptions {
  projectId: string;
  apiEndpoint?: string;
  authClient?: AuthClient;
}

interface GeneratedClientOptions extends ClientOptions {
  fallback: true;
  port?: number;
  protocol?: "http";
}

/** For Storage, BigQuery and PubSub, which take an emulator's whole address. */
export async function clientOptions(service: GoogleService, target: Target): Promise<ClientOptions> {
  const apiEndpoint = emulatorOf(service, target.endpoints);
  if (!apiEndpoint) return { projectId: target.project };
  // With an endpoint alone, a client still asks the metadata server for a token.
  const { PassThroughClient } = await import("google-auth-library");
  return { projectId: target.project, apiEndpoint, authClient: new PassThroughClient() };
}

/** For the generated clients, such as Workflows and Cloud Run. They use REST everywhere, as the tests do. */
export async function generatedClientOptions(
  service: GoogleService,
  target: Target,
): Promise<GeneratedClientOptions> {
  const options = await clientOptions(service, target);
  if (!options.apiEndpoint) return { ...options, fallback: true };
  const { hostname, port } = new URL(options.apiEndpoint);
  return { ...options, fallback: true, apiEndpoint: hostname, port: Number(port), protocol: "http" };
}

/** Makes a client when it is first used, and tries again next time if that failed. */
export function lazily<Client>(create: () => Promise<Client>): () => Promise<Client> {
  let client: Promise<Client> | undefined;
  return () => {
    client ??= create().catch((error: unknown) => {
      client = undefined;
      throw error;
    });
    return client;
  };
}
