// Lets virtual time pass only while nothing is at work, so that executions which overlap keep their order.
import { setImmediate, setTimeout } from "node:timers/promises";
import type { Connections } from "../../../cli/local/executions.ts";
import type { Clock } from "../../../functions/ports/clock.ts";

export class Timeline {
  /** What the actions threw. */
  readonly errors: unknown[] = [];
  readonly #clock: Clock;
  readonly #sleepers = new Set<{ wakeMs: number }>();
  readonly #actions: { atMs: number; act(): unknown }[] = [];
  #calls = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  at(atMs: number, act: () => unknown): void {
    this.#actions.push({ atMs, act });
    this.#actions.sort((a, b) => a.atMs - b.atMs);
  }

  /** Carries out the actions that fall due on the way. */
  async goTo(ms: number): Promise<void> {
    const reach = (atMs: number): Promise<void> => this.#clock.sleep(Math.max(0, atMs - this.#clock.nowMs()));
    while (this.#actions[0]?.atMs <= ms) {
      const [{ atMs, act }] = this.#actions.splice(0, 1);
      await reach(atMs);
      await (async () => act())().catch((error) => this.errors.push(error));
    }
    await reach(ms);
  }

  /** `settled` waits for the subscribers, for whom time stands still too. */
  connect(real: Connections, settled: () => Promise<unknown>): Connections {
    const counted =
      <Call extends unknown[], Result>(call: (...all: Call) => Promise<Result>) =>
      async (...all: Call): Promise<Result> => {
        this.#calls++;
        return call(...all).finally(() => this.#calls--);
      };
    const sleep = async (ms: number, signal?: AbortSignal): Promise<void> => {
      const own = { wakeMs: this.#clock.nowMs() + ms };
      const mustWait = (): boolean =>
        own.wakeMs > this.#clock.nowMs() &&
        (this.#calls > 0 || [...this.#sleepers].some(({ wakeMs }) => wakeMs < own.wakeMs));
      this.#sleepers.add(own);
      try {
        await settled();
        await setImmediate(undefined, { signal });
        while (mustWait()) await setTimeout(2, undefined, { signal });
      } finally {
        this.#sleepers.delete(own);
      }
      await this.goTo(own.wakeMs);
    };
    const runJob = counted<Parameters<Connections["runJob"]>, unknown>((...call) =>
      settled().then(() => real.runJob(...call)),
    );
    return { ...real, post: counted(real.post), runJob, clock: { ...real.clock, sleep } } as Connections;
  }
}
