// The governance site's entry on Cloud Run.
import { serve } from "@hono/node-server";
import { createRemoteJWKSet } from "jose";
import { readEnvironment } from "./gcp/environment.ts";
import { googlePlatforms } from "./gcp/platform.ts";
import { messageOf, UsageError } from "./lib/errors.ts";
import { jsonLinesLog } from "./ports/log.ts";
import { behindIap, IAP_KEYS_URL } from "./site/access.ts";
import { siteApp } from "./site/app.ts";

const { env } = process;
try {
  const audience = env.SUNUP_IAP_AUDIENCE?.trim();
  if (!audience)
    throw new UsageError(
      "SUNUP_IAP_AUDIENCE is not set, so no sign-in could be checked. `sunup deploy` sets it.",
    );
  const platform = googlePlatforms(readEnvironment(env))({
    env,
    log: jsonLinesLog,
    configDir: process.cwd(),
  });
  const app = siteApp(platform, behindIap(platform, audience, createRemoteJWKSet(new URL(IAP_KEYS_URL))));
  const server = serve(
    { fetch: app.fetch, port: Number(env.PORT ?? 8080), overrideGlobalObjects: false },
    ({ port }) => jsonLinesLog({ severity: "INFO", message: `Listening on port ${port}.` }),
  );
  process.on("SIGTERM", () => server.close(() => process.exit()));
} catch (error) {
  jsonLinesLog({ severity: "ERROR", message: messageOf(error) });
  process.exitCode = 1;
}
