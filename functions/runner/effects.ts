// Everything that a step does to the world outside sunup's own state goes through here.
import { isBackfill } from "../config/jobs.ts";
import type { RunContext } from "../runs/context.ts";

/** The effect is known not to have happened, so `once` may try it again. */
export class EffectNotAppliedError extends Error {}

export type OnceOutcome<T> =
  | { state: "done" | "done-before"; result: T }
  /** An earlier try began it and never said how that went. It is reported, not repeated. */
  | { state: "outcome-unknown" }
  | { state: "suppressed" };

export interface Effects {
  /** Does it and returns true, or lists it as "would `what`" and returns false. */
  effect(what: string, act: () => Promise<unknown>): Promise<boolean>;
  /** An effect that happens at most once per run and id, across crashes and resumes. Its result is kept. */
  once<T>(id: string, what: string, act: () => Promise<T>): Promise<OnceOutcome<T>>;
}

export function effectsOf(context: RunContext, would: string[]): Effects {
  // A backfill builds tables and tells nobody.
  const isQuiet = context.services.suppressEffects || isBackfill(context.run.job);
  const isSuppressed = (what: string): boolean => {
    if (isQuiet) would.push(what);
    return isQuiet;
  };
  return {
    async effect(what, act) {
      if (isSuppressed(what)) return false;
      await act();
      return true;
    },
    async once<T>(id: string, what: string, act: () => Promise<T>): Promise<OnceOutcome<T>> {
      if (isSuppressed(what)) return { state: "suppressed" };
      const earlier = await context.update(({ effects }) => {
        const found = effects[id];
        effects[id] ??= { state: "attempted" };
        return found;
      });
      if (earlier?.state === "done") return { state: "done-before", result: earlier.result as T };
      if (earlier) return { state: "outcome-unknown" };

      const result = await act().catch(async (error) => {
        if (error instanceof EffectNotAppliedError) await context.update(({ effects }) => delete effects[id]);
        throw error;
      });
      await context.update(({ effects }) => {
        effects[id] = { state: "done", result };
      });
      return { state: "done", result };
    },
  };
}
