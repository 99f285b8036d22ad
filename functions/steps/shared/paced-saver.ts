import pRetry from "p-retry";
import { messageOf } from "../../lib/errors.ts";
import type { Clock } from "../../ports/clock.ts";
import type { Log } from "../../ports/log.ts";

/** Cloud Storage allows one write a second to an object. */
const MIN_GAP_MS = 1000;

/** Saves one object soon after each change, at the pace that the store allows. */
export class PacedSaver {
  readonly #clock: Clock;
  readonly #log: Log;
  readonly #save: () => Promise<void>;
  #lastSaveMs = -Infinity;
  #queue: Promise<void> = Promise.resolve();
  /** Cancels the save that is waiting, if there is one. */
  #queued?: AbortController;

  constructor({ clock }: { clock: Clock }, log: Log, save: () => Promise<void>) {
    this.#clock = clock;
    this.#log = log;
    this.#save = save;
  }

  /** A failure is only logged, since the next save holds everything that this one did. */
  saveSoon(): void {
    if (this.#queued) return;
    this.#queued = new AbortController();
    const { signal } = this.#queued;
    this.#queue = this.#queue
      .then(() => this.#saveAfterGap(signal))
      .catch((error) => {
        if (!signal.aborted)
          this.#log({ severity: "WARNING", message: `Progress was not saved: ${messageOf(error)}` });
      });
  }

  /** Resolves once the latest state is stored. It keeps no gap, since the store repeats a write that is throttled. */
  async saveNow(): Promise<void> {
    this.#queued?.abort();
    await this.#queue;
    this.#queued = undefined;
    this.#lastSaveMs = -Infinity;
    await pRetry(() => this.#saveAfterGap(), { retries: 2, minTimeout: 0 });
  }

  /** Resolves when no save is pending. */
  stop(): Promise<void> {
    return this.#queue;
  }

  async #saveAfterGap(signal?: AbortSignal): Promise<void> {
    const waitMs = this.#lastSaveMs + MIN_GAP_MS - this.#clock.nowMs();
    if (waitMs > 0) await this.#clock.sleep(waitMs, signal, { background: signal !== undefined });
    signal?.throwIfAborted();
    this.#queued = undefined;
    this.#lastSaveMs = this.#clock.nowMs();
    await this.#save();
  }
}
