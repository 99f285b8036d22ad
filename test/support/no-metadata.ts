import { afterAll, beforeAll, expect, vi } from "vitest";
import { type MetadataCounter, startMetadataCounter } from "../stand-ins/metadata-server.ts";

/** Fails the file if any client in it asks the metadata server, though the process looks like Cloud Run. */
export function forbidMetadataRequests() {
  let counter: MetadataCounter;
  beforeAll(async () => {
    counter = await startMetadataCounter();
    for (const [name, value] of Object.entries(counter.variables)) vi.stubEnv(name, value);
    // With this set, Google's clients ask for a token even when told not to look for the server.
    vi.stubEnv("K_SERVICE", "test");
  });
  afterAll(async () => {
    await counter.stop();
    expect(counter.requests).toEqual([]);
  });
}
