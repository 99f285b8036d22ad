// What `sunup deploy` has put in place, and whether it is at work now. The deployed commit is in the release.
import * as z from "zod";
import type { Store } from "../ports/store.ts";
import { type DocumentOf, defineFormat, readDocument } from "./documents.ts";

export const DEPLOY_RECORD_KEY = "releases/deploy.json";

export const deployRecordFormat = defineFormat(1, {
  region: z.string(),
  /** The deploy keeps moving `expires_at` on, so one that was killed stops counting by itself. */
  in_progress: z
    .object({ id: z.string(), by: z.string(), started_at: z.string(), expires_at: z.string() })
    .nullable(),
  /** By kind and name. A null fingerprint means that it may be half made. */
  resources: z.record(
    z.string(),
    z.object({
      fingerprint: z.string().nullable(),
      retired_at: z.string().optional(),
      /** For a schedule: when it was made or last changed. */
      since: z.string().optional(),
    }),
  ),
});

export type DeployRecord = DocumentOf<typeof deployRecordFormat>;
export type DeployMarker = NonNullable<DeployRecord["in_progress"]>;

export function liveMarker(record: DeployRecord | undefined, nowMs: number): DeployMarker | undefined {
  const marker = record?.in_progress;
  return marker && Date.parse(marker.expires_at) > nowMs ? marker : undefined;
}

/** When deploy made or last changed a job's schedule. No run was due before that. */
export async function scheduledSince(
  store: Store,
  pipeline: string,
  job: string,
): Promise<string | undefined> {
  const record = await readDocument(store, DEPLOY_RECORD_KEY, deployRecordFormat);
  return record?.resources[`schedule ${pipeline}-run-${job}`]?.since;
}

export async function deployInProgress(store: Store, nowMs: number): Promise<DeployMarker | undefined> {
  return liveMarker(await readDocument(store, DEPLOY_RECORD_KEY, deployRecordFormat), nowMs);
}
