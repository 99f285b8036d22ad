// Registers every function with the Functions Framework. Each loads its code at its first request.
import { type CloudEvent, cloudEvent, http } from "@google-cloud/functions-framework";
import { STEPS } from "./control/registry.ts";
import type { Platform } from "./ports/platform.ts";
import { SUBSCRIBERS } from "./subscribers/registry.ts";

async function platform(): Promise<Platform> {
  return (await import("./handlers/platform.ts")).requestPlatform(process.env);
}

cloudEvent("trigger", async ({ data }: CloudEvent<unknown>) => {
  await (await import("./handlers/trigger.ts")).onCommand(await platform(), data);
});

for (const { name } of STEPS.filter(({ runtime }) => runtime === "function")) {
  http(name, async (request, response) => {
    const { onCall } = await import("./handlers/step.ts");
    const { code, body } = await onCall(await platform(), name, request);
    response.status(code).json(body);
  });
}

cloudEvent("write-events", async ({ data }: CloudEvent<unknown>) => {
  await (await import("./handlers/events.ts")).writeEvent(await platform(), data);
});

for (const subscriber of SUBSCRIBERS) {
  cloudEvent(subscriber.name, async ({ data }: CloudEvent<unknown>) => {
    await (await import("./handlers/events.ts")).notify(await platform(), subscriber, data);
  });
}
