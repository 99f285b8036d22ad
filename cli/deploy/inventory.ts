import type { CloudLocation } from "../../functions/gcp/environment.ts";
import { listCommands } from "../../infra/kinds.ts";
import type { Kind } from "../../infra/resource.ts";
import { type Gcloud, isNotFound } from "./gcloud.ts";

/** The names that exist in the project, for each kind that can be listed. */
export type Inventory = Partial<Record<Kind | "secret", Set<string>>>;

/** gcloud prints some names whole, as in projects/P/topics/T, and some short. */
export function namesIn(output: string): Set<string> {
  return new Set(output.match(/[^\s,;]+/g)?.map((name) => name.split("/").at(-1) ?? name));
}

export async function takeInventory(gcloud: Gcloud, cloud: CloudLocation): Promise<Inventory> {
  const lists = Object.entries(listCommands(cloud)).map(async ([kind, command]) => {
    const output = await gcloud(command).catch((error: unknown) => {
      // Before the first deploy there is no repository to list.
      if (kind === "image" && isNotFound(error)) return "";
      throw error;
    });
    return [kind, namesIn(output)];
  });
  return Object.fromEntries(await Promise.all(lists));
}
