import type { ClientConfig, Topic } from "@google-cloud/pubsub";
import type { Bus } from "../ports/events.ts";
import { clientOptions, lazily } from "./client-options.ts";
import { type CloudEnvironment, resourceNames } from "./environment.ts";

// The client would retry for ten minutes, and a build would wait for it.
const PUBLISH_TIMEOUT_MS = 20_000;

export function pubSubBus(cloud: CloudEnvironment): Bus {
  const names = resourceNames(cloud);
  const topics = lazily(async () => {
    const { PubSub } = await import("@google-cloud/pubsub");
    const client = new PubSub((await clientOptions("pubsub", cloud)) as ClientConfig);
    const topic = (name: string): Topic => client.topic(name, { gaxOpts: { timeout: PUBLISH_TIMEOUT_MS } });
    return { events: topic(names.eventsTopic), commands: topic(names.commandsTopic) };
  });
  return {
    async publishEvents(rows) {
      if (rows.length === 0) return;
      const { events } = await topics();
      await Promise.all(
        rows.map((row) => events.publishMessage({ json: row, attributes: { type: row.type, job: row.job } })),
      );
    },
    async publishCommand(command) {
      await (await topics()).commands.publishMessage({ json: command });
    },
  };
}
