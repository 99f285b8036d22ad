import * as z from "zod";
import { httpClient, type RetryOptions, readJson } from "./http.ts";
import { ServiceError } from "./service-error.ts";

const PAGE_SIZE = 100;
const MAX_PAGES = 200;

/** Hightouch writes an id now as a number and now as a string. */
const id = z.union([z.string().regex(/^\d+$/), z.number()]).transform(String);

const modelSchema = z.object({
  id,
  slug: z.string(),
  queryType: z.string(),
  raw: z.object({ sql: z.string() }).nullish(),
});
const syncSchema = z.object({ id, slug: z.string(), modelId: id, disabled: z.boolean().nullish() });

export type LiveModel = z.output<typeof modelSchema>;
export type Sync = z.output<typeof syncSchema>;

export interface Hightouch {
  models(): Promise<LiveModel[]>;
  model(id: string): Promise<LiveModel | undefined>;
  /** The last write wins, so it is tried once: somebody may edit the model during a pause. */
  setSql(id: string, sql: string): Promise<void>;
  syncs(): Promise<Sync[]>;
  /** Returns the id of the sync's run. A second call queues a second run. */
  trigger(syncId: string): Promise<string>;
}

export function hightouchClient(url: string, apiKey: string, retryOptions: RetryOptions = {}): Hightouch {
  const http = httpClient({
    name: "Hightouch",
    baseUrl: url,
    headers: { authorization: `Bearer ${apiKey}` },
    secrets: [apiKey],
    keyName: "$HIGHTOUCH_API_KEY",
    // The rate limit's window is ten seconds, and a 429 may come without Retry-After.
    attempts: 5,
    backoffMs: 750,
    ...retryOptions,
  });

  async function list<T extends { id: string }>(path: string, item: z.ZodType<T>): Promise<T[]> {
    const pageSchema = z.object({ data: z.array(item), hasMore: z.boolean().optional() });
    const found = new Map<string, T>();
    for (let pages = 0, offset = 0; pages < MAX_PAGES; pages++) {
      const query = { offset, limit: PAGE_SIZE, orderBy: "id" };
      const { data, hasMore = data.length >= PAGE_SIZE } = await http.json({ path, query }, pageSchema);
      for (const entry of data) found.set(entry.id, entry);
      if (!hasMore || data.length === 0) return [...found.values()];
      offset += data.length;
    }
    throw new ServiceError(
      `Hightouch lists more than ${MAX_PAGES} pages of ${path.slice(1)}, sunup's limit.`,
    );
  }

  return {
    models: () => list("/models", modelSchema),
    syncs: () => list("/syncs", syncSchema),
    model: (modelId) =>
      http.call({ path: `/models/${modelId}`, accept: [404] }, (answer) =>
        answer.status === 404 ? undefined : readJson(answer, modelSchema),
      ),
    async setSql(modelId, sql) {
      const call = { method: "PATCH", path: `/models/${modelId}`, json: { raw: { sql } }, attempts: 1 };
      await http.json(call, modelSchema);
    },
    trigger: async (syncId) =>
      (await http.json({ method: "POST", path: `/syncs/${syncId}/trigger`, json: {} }, z.object({ id }))).id,
  };
}
