import { resourceNames } from "../../functions/gcp/environment.ts";
import { count } from "../../functions/lib/text.ts";
import { recordedResources } from "./changes.ts";
import { takeInventory } from "./inventory.ts";
import { withJournal } from "./journal.ts";
import { removeResources } from "./remove.ts";
import { activeRunStartsMs, type Session } from "./session.ts";

interface Destroyed {
  removed: string[];
  kept: string[];
}

/** Removes what deploys have made, whatever sunup.yml says now, and keeps the bucket and the dataset. */
export async function destroy(session: Session): Promise<Destroyed> {
  const { gcloud, cloud } = session;
  const { bucket, dataset, workflow } = resourceNames(cloud);
  const inventory = await takeInventory(gcloud, cloud);
  if (!inventory.bucket?.has(bucket)) {
    throw new Error(
      `There is no gs://${bucket}, where deploy lists what it made. Is ${cloud.name} deployed in ${cloud.project}?`,
    );
  }
  return withJournal(session, async (journal) => {
    const active = inventory.workflow?.has(workflow) ? await activeRunStartsMs(session) : [];
    if (active.length > 0) {
      throw new Error(
        `${cloud.name} has ${count(active.length, "run")} under way. Wait, or stop each with \`sunup cancel --cloud\`.`,
      );
    }
    const removed = await removeResources(
      recordedResources(journal.resources, cloud),
      inventory,
      journal,
      session,
    );
    for (const key of Object.keys(journal.resources)) delete journal.resources[key];
    return { removed, kept: [`gs://${bucket}`, `${cloud.project}.${dataset}`] };
  });
}
