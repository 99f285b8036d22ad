import * as z from "zod";
import type { Validator } from "./openapi.ts";
import { Refusal, type ServiceRequest, type StandIn, serveStandIn } from "./service.ts";

export const HIGHTOUCH_KEY = "hightouch-test-key";

export interface HightouchStandIn extends StandIn {
  url: string;
  /** Adds a model, or edits its SQL as a person would. */
  put(slug: string, sql: string, queryType?: string): void;
  sqlOf(slug: string): string | undefined;
  remove(slug: string): void;
  addSync(slug: string, modelSlug: string, disabled?: boolean): void;
  /** The slug of each sync run that was queued. */
  triggered: string[];
  /** Runs when a PATCH has been applied, before it is answered. */
  afterPatch?: () => void;
}

const patchSchema = z.strictObject({ raw: z.strictObject({ sql: z.string() }) });
const TIME = "2026-01-01T00:00:00.000Z";

export async function hightouchStandIn(validate?: Validator): Promise<HightouchStandIn> {
  const models = new Map<string, { id: string; slug: string; queryType: string; sql: string }>();
  const syncs: { id: string; slug: string; modelId: string; disabled: boolean }[] = [];
  const triggered: string[] = [];
  let lastId = 0;

  const invalid = (details: object) => new Refusal(422, { message: "Validation failed", details });
  const byId = <T extends { id: string }>(items: Iterable<T>, id: string) => {
    const found = [...items].find((item) => item.id === id);
    if (!found) throw new Refusal(404, "");
    return found;
  };
  const shown = ({ sql, ...model }: { id: string; slug: string; queryType: string; sql: string }) => ({
    ...model,
    ...{ name: model.slug, workspaceId: "1", sourceId: "1", primaryKey: null, tags: {}, isSchema: false },
    ...{ syncs: [], createdAt: TIME, updatedAt: TIME },
    ...(model.queryType === "raw_sql" ? { raw: { sql } } : { table: { name: sql } }),
  });
  const page = <T>(items: T[], { query }: ServiceRequest) => {
    const offset = Number(query.get("offset") ?? 0);
    const end = offset + Math.min(100, Number(query.get("limit") ?? 100));
    return { data: items.slice(offset, end), hasMore: end < items.length };
  };

  const server = await serveStandIn(
    [
      // The document promises no hasMore for models.
      [
        "GET /api/v1/models",
        (request) => ({ body: { data: page([...models.values()].map(shown), request).data } }),
      ],
      ["GET /api/v1/models/(\\d+)", (_, id) => ({ body: shown(byId(models.values(), id)) })],
      [
        "PATCH /api/v1/models/(\\d+)",
        ({ json }, id) => {
          const model = byId(models.values(), id);
          const patch = patchSchema.safeParse(json);
          if (!patch.success || model.queryType !== "raw_sql") throw invalid({ body: "is not raw SQL" });
          model.sql = patch.data.raw.sql;
          const body = shown(model);
          standIn.afterPatch?.();
          return { body };
        },
      ],
      ["GET /api/v1/syncs", (request) => ({ body: page(syncs, request) })],
      [
        "POST /api/v1/syncs/(\\d+)/trigger",
        (_, id) => ({ body: { id: `${triggered.push(byId(syncs, id).slug)}` } }),
      ],
    ],
    (request) => {
      if (request.headers.authorization !== `Bearer ${HIGHTOUCH_KEY}`)
        throw new Refusal(401, { message: "Authentication error", details: "Invalid API key" });
      if (request.text && request.headers["content-type"] !== "application/json")
        throw invalid({ body: "is not JSON" });
      validate?.(request);
    },
  );

  const standIn: HightouchStandIn = {
    ...server,
    url: `${server.endpoint}/api/v1`,
    triggered,
    put: (slug, sql, queryType = "raw_sql") =>
      void models.set(slug, { id: models.get(slug)?.id ?? `${++lastId}`, slug, queryType, sql }),
    sqlOf: (slug) => models.get(slug)?.sql,
    remove: (slug) => void models.delete(slug),
    addSync: (slug, modelSlug, disabled = false) =>
      void syncs.push({ id: `${++lastId}`, slug, modelId: models.get(modelSlug)?.id ?? "0", disabled }),
  };
  return standIn;
}
