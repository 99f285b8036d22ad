import pRetry from "p-retry";
import { messageOf } from "../errors.ts";
import type { Clock } from "../ports/clock.ts";
import type { Log } from "../ports/log.ts";

/** Cloud Storage allows one write a second to an object. */
const MIN_GAP_MS = 1000;

/** Saves one object soon after each change, and never more often than the store allows. */
export class PacedSaver {
  readonly #clock: Clock;
  readonly #log: Log;
  readonly #save: () => Promise<void>;
  #lastSaveMs = -Infinity;
  #queue: Promise<void> = Promise.resolve();
  #isQueued = false;

  constructor(clock: Clock, log: Log, save: () => Promise<void>) {
    this.#clock = clock;
    this.#log = log;
    this.#save = save;
  }

  /** A failure is only logged, since the next save holds everything that this one did. */
  saveSoon(): void {
    if (this.#isQueued) return;
    this.#isQueued = true;
    this.#queue = this.#queue
      .then(() => this.#saveInTurn())
      .catch((error) =>
        this.#log({ severity: "WARNING", message: `Progress was not saved: ${messageOf(error)}` }),
      );
  }

  /** Resolves once the latest state is stored, and rejects when that can't be done. */
  async saveNow(): Promise<void> {
    await this.#queue;
    await pRetry(() => this.#saveInTurn(), { retries: 2, minTimeout: 0 });
  }

  /** Resolves when no save is pending. */
  stop(): Promise<void> {
    return this.#queue;
  }

  async #saveInTurn(): Promise<void> {
    const waitMs = this.#lastSaveMs + MIN_GAP_MS - this.#clock.nowMs();
    if (waitMs > 0) await this.#clock.sleep(waitMs);
    this.#isQueued = false;
    this.#lastSaveMs = this.#clock.nowMs();
    await this.#save();
  }
}
