import pRetry from "p-retry";
import { messageOf } from "../../lib/errors.ts";
import type { Clock } from "../../ports/clock.ts";
import type { Log } from "../../ports/log.ts";
import type { Store } from "../../ports/store.ts";

/** Cloud Storage allows one write a second to an object. */
const MIN_GAP_MS = 1000;

/** Saves one object soon after each change, and never more often than the store allows. */
export class PacedSaver {
  readonly #clock: Clock;
  readonly #log: Log;
  readonly #save: () => Promise<void>;
  readonly #urgentGapMs: number;
  #lastSaveMs = -Infinity;
  #queue: Promise<void> = Promise.resolve();
  /** Calls off the save that is waiting for its turn, if there is one. */
  #queued?: AbortController;

  constructor({ clock, store }: { clock: Clock; store: Store }, log: Log, save: () => Promise<void>) {
    this.#clock = clock;
    this.#log = log;
    this.#save = save;
    this.#urgentGapMs = store.takesRapidWrites ? 0 : MIN_GAP_MS;
  }

  /** A failure is only logged, since the next save holds everything that this one did. */
  saveSoon(): void {
    if (this.#queued) return;
    this.#queued = new AbortController();
    const { signal } = this.#queued;
    this.#queue = this.#queue
      .then(() => this.#saveAfter(MIN_GAP_MS, signal))
      .catch((error) => {
        if (!signal.aborted)
          this.#log({ severity: "WARNING", message: `Progress was not saved: ${messageOf(error)}` });
      });
  }

  /** Resolves once the latest state is stored, and rejects when that can't be done. */
  async saveNow(): Promise<void> {
    this.#queued?.abort();
    await this.#queue;
    this.#queued = undefined;
    await pRetry((attempt) => this.#saveAfter(attempt > 1 ? MIN_GAP_MS : this.#urgentGapMs), {
      retries: 2,
      minTimeout: 0,
    });
  }

  /** Resolves when no save is pending. */
  stop(): Promise<void> {
    return this.#queue;
  }

  async #saveAfter(gapMs: number, signal?: AbortSignal): Promise<void> {
    const waitMs = this.#lastSaveMs + gapMs - this.#clock.nowMs();
    if (waitMs > 0) await this.#clock.sleep(waitMs, signal);
    signal?.throwIfAborted();
    this.#queued = undefined;
    this.#lastSaveMs = this.#clock.nowMs();
    await this.#save();
  }
}
