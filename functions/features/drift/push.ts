// The only write to a Hightouch model. Hightouch has no conditional write, so it reads just before and after.
import pRetry from "p-retry";
import type { Hightouch } from "../../integrations/hightouch.ts";
import { ServiceError } from "../../integrations/service-error.ts";
import { PermanentError } from "../../lib/errors.ts";
import { isoTime } from "../../ports/clock.ts";
import type { Platform } from "../../ports/platform.ts";
import type { Dialect } from "../../ports/warehouse.ts";
import { isSameSql } from "./compare.ts";
import { agreeing } from "./judge.ts";
import { type ModelState, saveReplaced, updateModel } from "./state.ts";

const ATTEMPTS = 3;
const BACKOFF_MS = 250;

/** Hightouch surely did not take the write, and may take another. */
class WriteRejectedError extends ServiceError {}

interface Push {
  model: ModelState;
  dialect: Dialect;
  by: string;
}

export type Pushed =
  { outcome: "pushed"; replaced: string } | { outcome: "there-already" | "edited" | "would" };

export async function liveSqlOf(hightouch: Hightouch, model: ModelState): Promise<string> {
  const live = await hightouch.model(model.hightouch_id ?? "");
  if (live?.slug === model.slug && live.queryType === "raw_sql" && live.raw) return live.raw.sql;
  throw new PermanentError(`Hightouch no longer has a raw_sql model with the slug ${model.slug}.`);
}

async function readThenWrite(
  { store, clock, suppressEffects }: Platform,
  hightouch: Hightouch,
  { model, dialect, by }: Push,
): Promise<Pushed> {
  const now = (): string => isoTime(clock.nowMs());
  const remember = (liveSql: string): Promise<unknown> =>
    updateModel(store, model.id, () => agreeing(model, liveSql, now()));
  const before = await liveSqlOf(hightouch, model);
  if (isSameSql(before, model.dbt_sql, dialect)) {
    await remember(before);
    return { outcome: "there-already" };
  }
  if (!isSameSql(before, model.live_sql, dialect)) return { outcome: "edited" };
  if (suppressEffects) return { outcome: "would" };

  const replaced = await saveReplaced(store, model, before, by, now());
  const doubt = await hightouch.setSql(model.hightouch_id ?? "", model.dbt_sql).catch((error: unknown) => {
    if (!(error instanceof ServiceError)) throw error;
    if (error.isOutcomeUnknown) return error;
    throw error.isTransient ? new WriteRejectedError(error.message, error) : error;
  });
  const after = await liveSqlOf(hightouch, model);
  if (!isSameSql(after, model.dbt_sql, dialect)) {
    throw (
      doubt ??
      new PermanentError(
        `Hightouch took the SQL for ${model.slug}, but now holds another. Is somebody editing it, or is Git Sync on? What it held before is in ${replaced}.`,
      )
    );
  }
  await remember(after);
  return { outcome: "pushed", replaced };
}

/**
 * Writes `dbt_sql`, provided that the model still holds `live_sql`.
 * A write that was rejected starts again from the read, which also waits out a rate limit.
 */
export function pushSql(platform: Platform, hightouch: Hightouch, push: Push): Promise<Pushed> {
  return pRetry(() => readThenWrite(platform, hightouch, push), {
    retries: ATTEMPTS - 1,
    minTimeout: BACKOFF_MS,
    shouldRetry: ({ error }) => error instanceof WriteRejectedError,
  });
}
