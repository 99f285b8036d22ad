// What reads a BigQuery table: the definitions of views and routines, and recent queries.
import pLimit from "p-limit";
import { isoTime } from "../../ports/clock.ts";
import { type Definition, type ReadWindow, type SchemaRef, WarehouseError } from "../../ports/warehouse.ts";
import { BIGQUERY } from "../../warehouse/dialects.ts";
import { type BigQueryApi, unlessMissing } from "./api.ts";

interface DefinedResource {
  view?: { query?: string };
  materializedView?: { query?: string };
  definitionBody?: string;
}

type ListedDefinition = { type?: string } & Record<string, Record<string, string>>;

/** Through the API, which unlike INFORMATION_SCHEMA covers every location at once. */
export async function definitionsIn(api: BigQueryApi, schemas: SchemaRef[]): Promise<Definition[]> {
  const limit = pLimit(8);
  const read = async ({ database, schema }: SchemaRef, noun: "table" | "routine"): Promise<Definition[]> => {
    const uri = `/datasets/${encodeURIComponent(schema)}/${noun}s`;
    const listing = { projectId: database, uri, qs: { maxResults: 1000 } };
    const items = await limit(() => api.list<ListedDefinition>(listing, `${noun}s`).catch(unlessMissing));
    const defined = (items ?? []).filter(({ type = "" }) => noun === "routine" || type.endsWith("VIEW"));
    const found = await limit.map(defined, async (item): Promise<Definition[]> => {
      const name = String(item[`${noun}Reference`]?.[`${noun}Id`]);
      const request = { projectId: database, uri: `${uri}/${encodeURIComponent(name)}` };
      const resource = await api.request<DefinedResource>(request).catch(unlessMissing);
      const sql = resource?.view?.query ?? resource?.materializedView?.query ?? resource?.definitionBody;
      if (resource && sql === undefined && noun === "table")
        throw new WarehouseError("other", `BigQuery does not show the SQL of the view ${schema}.${name}.`);
      return sql === undefined ? [] : [{ database, schema, name, sql }];
    });
    return found.flat();
  };
  return (
    await Promise.all(schemas.flatMap((schema) => [read(schema, "table"), read(schema, "routine")]))
  ).flat();
}

/** `referenced_tables` is empty for a cached result and may leave views out, so the queries' text counts too. */
export function readTablesSql(jobsView: string, { database, schema }: SchemaRef, since: ReadWindow): string {
  const text = BIGQUERY.quoteText;
  const jobs = `creation_time >= TIMESTAMP '${isoTime(since.byOthersMs)}'
      AND (creation_time >= TIMESTAMP '${isoTime(since.byDbtMs)}'
        OR (SELECT COUNT(*) FROM UNNEST(labels) AS l WHERE l.key = 'dbt_invocation_id') = 0)
      AND (SELECT COUNT(*) FROM UNNEST(labels) AS l WHERE l.key = 'sunup_purpose' AND l.value = 'cleanup') = 0`;
  const spelling = `\\b${schema.toLowerCase().replace(/\W/g, ".")}\`?\\.\`?([\\w*-]+)`;
  return `
    SELECT t.table_id AS name FROM ${jobsView} AS j, UNNEST(j.referenced_tables) AS t
    WHERE ${jobs} AND t.project_id = ${text(database)} AND t.dataset_id = ${text(schema)}
    UNION DISTINCT
    SELECT name FROM ${jobsView} AS j, UNNEST(REGEXP_EXTRACT_ALL(LOWER(j.query), ${text(spelling)})) AS name
    WHERE ${jobs}`;
}
