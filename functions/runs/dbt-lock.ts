// One dbt at a time in the warehouse. The lock has no timer: it is held for as long as its holder lives.
import * as z from "zod";
import { defineFormat, readDocument, updateDocument } from "../store/documents.ts";
import type { Services } from "./services.ts";

const holderSchema = z.looseObject({
  /** Unique to one piece of work, so that taking the lock twice for it is harmless. */
  id: z.string(),
  /** For people, such as "build of nightly/2026-01-31T0900Z". */
  purpose: z.string(),
  /** A workflow takes the lock before it starts a job, so that no container is billed for waiting. */
  execution: z.string().optional(),
  handle: z.string().optional(),
});

export type LockHolder = z.output<typeof holderSchema>;

export const lockFormat = defineFormat(1, { holder: holderSchema.nullable() });
const LOCK_KEY = "locks/dbt.json";

async function lives(services: Services, { execution = "", handle }: LockHolder): Promise<boolean> {
  const liveness = await (handle ? services.jobs.liveness(handle) : services.executions.liveness(execution));
  return liveness !== "ended";
}

/** Returns whoever is in the way, or undefined once the lock is ours. */
export async function takeDbtLock(services: Services, wanted: LockHolder): Promise<LockHolder | undefined> {
  const lock = await updateDocument(services.lockStore, LOCK_KEY, lockFormat, async (current) => {
    const holder = current?.holder;
    if (holder?.id === wanted.id) return { holder: { ...holder, ...wanted } };
    return holder && (await lives(services, holder)) ? undefined : { holder: wanted };
  });
  return lock?.holder?.id === wanted.id ? undefined : (lock?.holder ?? undefined);
}

export async function releaseDbtLock(services: Services, id: string): Promise<void> {
  await updateDocument(services.lockStore, LOCK_KEY, lockFormat, (current) =>
    current?.holder?.id === id ? { holder: null } : undefined,
  );
}

export async function dbtLockHolder(services: Services): Promise<LockHolder | undefined> {
  const holder = (await readDocument(services.lockStore, LOCK_KEY, lockFormat))?.holder;
  return holder && (await lives(services, holder)) ? holder : undefined;
}
