import { readEnvironment } from "../gcp/environment.ts";
import { withMountedSecrets } from "../gcp/mounted-secrets.ts";
import { googlePlatforms } from "../gcp/platform.ts";
import type { Env } from "../lib/env.ts";
import { jsonLinesLog } from "../ports/log.ts";
import type { Platform } from "../ports/platform.ts";

let platformWith: ReturnType<typeof googlePlatforms> | undefined;

/** The platform for one request. An instance keeps its clients, and reads its secrets afresh. */
export async function requestPlatform(variables: Env): Promise<Platform> {
  platformWith ??= googlePlatforms(readEnvironment(variables));
  return platformWith({ env: await withMountedSecrets(variables), log: jsonLinesLog, configDir: "." });
}
