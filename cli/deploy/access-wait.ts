// IAM takes about two minutes to apply a change, and at times over seven. A refusal within that time proves nothing.
import { messageOf } from "../../functions/lib/errors.ts";
import { formatDuration, shorten } from "../../functions/lib/text.ts";
import type { Clock } from "../../functions/ports/clock.ts";
import { GcloudError } from "./gcloud.ts";

const PROPAGATION_MS = 8 * 60_000;
const RETRY_EVERY_MS = 20_000;
const REFUSAL =
  /permission|denied|\b403\b|forbidden|SERVICE_DISABLED|has not answered|service (?:account|agent).* (?:does not exist|not found)|Unknown service account/i;

export const isRefusal = (text: string): boolean => REFUSAL.test(text);

export class AccessWait {
  readonly #clock: Clock;
  readonly #say: (line: string) => void;
  #untilMs = 0;

  constructor(clock: Clock, say: (line: string) => void) {
    this.#clock = clock;
    this.#say = say;
  }

  /** This deploy has just made an account or a grant, or enabled an API. */
  noteChange(): void {
    this.#untilMs = this.#clock.nowMs() + PROPAGATION_MS;
  }

  /** Tries `work` again while it is refused and a change of this deploy's may not have taken effect. */
  async retry<T>(label: string, work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    for (let tries = 1; ; tries++) {
      // Judged from the start of the try, since a function's build can take minutes to be refused.
      const startedMs = this.#clock.nowMs();
      try {
        return await work();
      } catch (error) {
        const reason = error instanceof GcloudError ? error.reason : messageOf(error);
        if (startedMs >= this.#untilMs || signal?.aborted || !isRefusal(reason)) throw error;
        if (tries === 1) {
          const refusal = shorten(reason.trim().replace(/\s+/g, " "), 200);
          const left = formatDuration(this.#untilMs - startedMs);
          this.#say(
            `${label} waits up to ${left} for new accounts and roles to take effect. Google said: ${refusal}`,
          );
        }
        await this.#clock.sleep(RETRY_EVERY_MS);
      }
    }
  }
}
