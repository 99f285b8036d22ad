// What stands in for Pub/Sub: delivery within the process.
import pRetry from "p-retry";
import { messageOf, PermanentError, UsageError } from "../../functions/lib/errors.ts";
import type { Bus, EventLog } from "../../functions/ports/events.ts";
import type { Log } from "../../functions/ports/log.ts";
import type { Platform } from "../../functions/ports/platform.ts";
import type { SubscriberSpec } from "../../functions/subscribers/registry.ts";

export interface LocalBus extends Bus {
  /** Resolves when every subscriber has dealt with every message. A command awaits this before it exits. */
  drained(): Promise<void>;
}

export interface BusWiring {
  eventLog: EventLog;
  log: Log;
  subscribers: readonly SubscriberSpec[];
  platform(): Platform;
}

const mayPass = (error: Error): boolean => !(error instanceof PermanentError || error instanceof UsageError);

export function inProcessBus({ eventLog, log, subscribers, platform }: BusWiring): LocalBus {
  const queues = new Map<string, Promise<unknown>>();
  // As with Pub/Sub, the publisher neither waits for a subscriber nor hears of its failure.
  const deliver = (name: string, handle: () => Promise<unknown>): void => {
    const delivery = (queues.get(name) ?? Promise.resolve())
      .then(() => pRetry(handle, { retries: 2, minTimeout: 500, shouldRetry: ({ error }) => mayPass(error) }))
      .catch((error) => log({ severity: "WARNING", step: name, message: messageOf(error) }))
      .finally(() => queues.get(name) === delivery && queues.delete(name));
    queues.set(name, delivery);
  };
  return {
    async publishEvents(rows) {
      await eventLog.append(rows);
      for (const row of rows) {
        for (const { name, load } of subscribers.filter(({ types }) => types.includes(row.type))) {
          deliver(name, async () => (await load()).onEvent(platform(), row));
        }
      }
    },
    async drained() {
      while (queues.size > 0) await Promise.all(queues.values());
    },
  };
}
