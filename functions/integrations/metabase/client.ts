// The connection to Metabase, and the calls that several jobs share.
import * as z from "zod";
import type { MetabaseConfig } from "../../config/integrations/metabase.ts";
import type { Env } from "../../lib/env.ts";
import { listSome } from "../../lib/text.ts";
import { type HttpClient, httpClient, type RetryOptions } from "../http.ts";
import { ServiceError } from "../service-error.ts";

const PAGE_SIZE = 200;
const MAX_PAGES = 50;

/** Paths start with `/api/`. */
export type Metabase = HttpClient;

export function metabaseKey(env: Env): string {
  const key = env.METABASE_API_KEY?.trim();
  if (!key)
    throw new ServiceError("Metabase was not called: metabase.url is set, but $METABASE_API_KEY is not.");
  return key;
}

export function connectMetabase(
  env: Env,
  config: Pick<MetabaseConfig, "url" | "timeout">,
  retryOptions: RetryOptions = {},
): Metabase {
  const key = metabaseKey(env);
  return httpClient({
    name: "Metabase",
    baseUrl: config.url,
    headers: { "x-api-key": key },
    secrets: [key],
    keyName: "$METABASE_API_KEY",
    timeoutMs: config.timeout.ms,
    ...retryOptions,
  });
}

/** Every item of a listing that answers `{data, total}`. */
export async function readPages<T>(
  metabase: Metabase,
  path: string,
  item: z.ZodType<T>,
  query: Record<string, string> = {},
): Promise<T[]> {
  const page = z.object({ data: z.array(item), total: z.number().default(0) });
  const items: T[] = [];
  for (let pages = 0; pages < MAX_PAGES; pages++) {
    const { data, total } = await metabase.json(
      { path, query: { ...query, limit: PAGE_SIZE, offset: items.length } },
      page,
    );
    items.push(...data);
    if (data.length === 0 || items.length >= total) return items;
  }
  throw new ServiceError(`Metabase lists more than ${MAX_PAGES} pages at ${path}.`);
}

/** By its name in any case, as dbt-metabase finds it, or else by its id. */
export async function findDatabase(metabase: Metabase, name: string): Promise<{ id: number; name: string }> {
  const databases = await readPages(
    metabase,
    "/api/database",
    z.object({ id: z.number(), name: z.string() }),
  );
  const found =
    databases.find((database) => database.name.toUpperCase() === name.toUpperCase()) ??
    databases.find(({ id }) => String(id) === name);
  if (found) return found;
  const known = listSome(databases.map((database) => database.name)) || "none";
  throw new ServiceError(
    `Metabase has no database named ${name}. This key sees: ${known}. Check metabase.database.`,
  );
}

/** What the server says of itself. It answers this without checking the key. */
export async function readEdition(metabase: Metabase): Promise<{ version: string; canInvalidate: boolean }> {
  const properties = await metabase.json(
    { path: "/api/session/properties" },
    z.object({
      version: z.object({ tag: z.string() }),
      "token-features": z.object({ cache_granular_controls: z.boolean().optional() }).nullish(),
    }),
  );
  const version = properties.version.tag;
  return {
    version,
    canInvalidate: properties["token-features"]?.cache_granular_controls ?? version.startsWith("v1."),
  };
}
