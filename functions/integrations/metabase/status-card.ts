// The ready-made question on the status view. Saving it again updates it, and never makes a second one.
import * as z from "zod";
import { findDatabase, type Metabase, readPages } from "./client.ts";

const NAME = "When will the data be ready?";

export interface StatusCard {
  /** The warehouse's name in Metabase. */
  database: string;
  /** `project.dataset.view`. */
  view: string;
  /** Where a new card is put. Default: the top collection. */
  collection?: number;
}

export const statusCardQuery = (view: string): string => `SELECT
  job,
  CASE
    WHEN state = 'running' THEN 'Building'
    WHEN state = 'waiting' THEN 'Waiting'
    WHEN is_ready AND state = 'succeeded' THEN 'Ready'
    WHEN is_ready THEN 'Ready, but a later step failed'
    ELSE CONCAT('Not ready: ', state)
  END AS state,
  IF(is_ready, NULL, headline) AS why,
  IF(later_than_ever, CONCAT(waiting_for, ' (later than ever)'), waiting_for) AS waiting_for,
  percent_done,
  ready_at AS expected_at,
  earliest,
  latest,
  data_date AS data_as_of
FROM \`${view}\`
ORDER BY job != 'nightly', job`;

const listed = z.object({
  id: z.number(),
  description: z.string().nullish(),
  archived: z.boolean().nullish(),
});

/** By its description, so that a card of the same name that a person made is never overwritten. */
async function findCard(
  metabase: Metabase,
  description: string,
  collection?: number,
): Promise<number | undefined> {
  // The search finds a card that was moved, but may not know one that was only just made.
  const places: [string, Record<string, string>][] = [
    [`/api/collection/${collection ?? "root"}/items`, { models: "card" }],
    ["/api/search", { models: "card", q: NAME }],
  ];
  for (const [path, query] of places) {
    const cards = await readPages(metabase, path, listed, query);
    const found = cards.find((card) => !card.archived && card.description?.includes(description));
    if (found) return found.id;
  }
  return undefined;
}

export async function saveStatusCard(
  metabase: Metabase,
  { database, view, collection }: StatusCard,
): Promise<{ id: number; created: boolean }> {
  const description = `Kept by sunup, from ${view}.`;
  const dataset_query = {
    database: (await findDatabase(metabase, database)).id,
    type: "native",
    native: { query: statusCardQuery(view), "template-tags": {} },
  };
  const saved = z.object({ id: z.number() });
  const id = await findCard(metabase, description, collection);
  if (id !== undefined) {
    // Its name, place and looks are its readers' to change.
    await metabase.json(
      { method: "PUT", path: `/api/card/${id}`, json: { dataset_query }, repeatable: true },
      saved,
    );
    return { id, created: false };
  }
  const json = {
    name: NAME,
    description,
    dataset_query,
    display: "table",
    visualization_settings: {},
    collection_id: collection ?? null,
  };
  return { ...(await metabase.json({ method: "POST", path: "/api/card", json }, saved)), created: true };
}
