import pLimit from "p-limit";
import { removeCommand } from "../../infra/kinds.ts";
import { KINDS, keyOf, type ResourceId } from "../../infra/resource.ts";
import { reporting, runSteps } from "./apply.ts";
import { needsNoRemoval } from "./changes.ts";
import { isNotFound } from "./gcloud.ts";
import type { Inventory } from "./inventory.ts";
import type { Journal } from "./journal.ts";
import { lookUpPlaceholders, type Session } from "./session.ts";

/** Removes kind by kind, stops after the first kind that fails, and returns the keys of what it removed. */
export async function removeResources(
  ids: ResourceId[],
  inventory: Inventory,
  journal: Journal,
  session: Session,
): Promise<string[]> {
  if (ids.length === 0) return [];
  // Were this killed, the next deploy must not take any of them for whole.
  for (const key of ids.map(keyOf)) journal.resources[key] = { ...journal.resources[key], fingerprint: null };
  await journal.save();
  const placeholders = await lookUpPlaceholders(session);

  const removed: string[] = [];
  async function remove(id: ResourceId): Promise<void> {
    const command = removeCommand(id, session.cloud);
    if (command && !needsNoRemoval(id, ids, inventory)) {
      await reporting(session.progress, `remove ${keyOf(id)}`, () =>
        runSteps([{ command }], placeholders, session.gcloud).catch((error: unknown) => {
          if (!isNotFound(error)) throw error;
        }),
      );
      removed.push(keyOf(id));
    }
    delete journal.resources[keyOf(id)];
  }
  for (const kind of KINDS) {
    // Two changes to one policy at the same time collide.
    const limit = pLimit(kind === "grant" ? 1 : 8);
    const outcomes = await Promise.allSettled(
      ids.filter((id) => id.kind === kind).map((id) => limit(remove, id)),
    );
    for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
  }
  return removed;
}
