import { Compute } from "google-auth-library";
import { expect, onTestFinished, test, vi } from "vitest";
import { startMetadataCounter } from "./metadata-server.ts";

// Other tests expect this counter to stay empty, which proves something only if it can fill.
test("a client that looks for its service account's token is counted", async () => {
  const counter = await startMetadataCounter();
  onTestFinished(counter.stop);
  for (const [name, value] of Object.entries(counter.variables)) vi.stubEnv(name, value);
  await expect(new Compute().getAccessToken()).rejects.toThrow();
  expect(counter.requests).toContainEqual(expect.stringContaining("/computeMetadata/v1/"));
});
