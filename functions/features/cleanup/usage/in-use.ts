// The last check before a drop: whatever is in use stays, and so does whatever can't be shown to be unused.
import { messageOf } from "../../../lib/errors.ts";
import type { Catalog, Definition, ReadWindow, Relation, SchemaRef } from "../../../ports/warehouse.ts";
import { relationKey } from "../project-relations.ts";
import { NameIndex } from "./names.ts";
import { type ProjectCode, projectUsage } from "./project.ts";

export interface Droppable {
  /** Why it stays. Undefined means that it is due. */
  keptBecause: string | undefined;
  tables: Relation[];
  /** Goes after its tables. */
  schema?: SchemaRef;
}

export interface UsageInputs {
  catalog: Catalog;
  /** The dbt target's. */
  database: string;
  /** Loading it reads every manifest of the run, so it waits until something is due. */
  code(): Promise<ProjectCode>;
  /** Why the run's tables are not all there, if so. A table may be all that stands in for an unbuilt one. */
  incomplete: string | undefined;
  readWindow: ReadWindow;
}

function placeOf(names: NameIndex, { tables, schema }: Droppable): string | undefined {
  if (schema) return names.placeOfSchema(schema.schema);
  return tables.map((table) => names.placeOfTable(table)).find(Boolean);
}

/** Gives each due candidate that is in use its reason to stay, and returns warnings. */
export async function keepWhatIsUsed(candidates: Droppable[], inputs: UsageInputs): Promise<string[]> {
  const { catalog, incomplete, readWindow } = inputs;
  const due = (): Droppable[] => candidates.filter(({ keptBecause }) => !keptBecause);
  const keep = (why: (candidate: Droppable) => string | undefined): void => {
    for (const candidate of due()) candidate.keptBecause = why(candidate);
  };
  keep(() => incomplete);
  if (due().length === 0) return [];

  const { names, unknown } = projectUsage(await inputs.code());
  keep((candidate) => {
    const place = placeOf(names, candidate);
    return place ? `${place} names it` : unknown;
  });
  try {
    const schemas = new Map(due().flatMap(({ tables }) => tables.map((table) => [schemaKey(table), table])));
    const read = new Set<string>();
    for (const [key, schema] of schemas)
      for (const name of (await catalog.readSince?.(schema, readWindow)) ?? [])
        read.add(`${key}${name.toLowerCase()}`);
    const wildcards = [...read].filter((name) => name.endsWith("*")).map((name) => name.slice(0, -1));
    const wasRead = (key: string): boolean =>
      read.has(key) || wildcards.some((prefix) => key.startsWith(prefix));
    keep(({ tables }) =>
      tables.some((table) => wasRead(`${schemaKey(table)}${table.name.toLowerCase()}`))
        ? "it was read recently"
        : undefined,
    );
    if (due().length === 0) return [];

    const databases = new Set([inputs.database, ...[...schemas.values()].map(({ database }) => database)]);
    let unread = await catalog.listDefinitions([...databases]);
    // A view that goes too protects nothing, but one that turns out to stay does.
    for (let before = -1; before !== unread.length; ) {
      before = unread.length;
      const going = new Set(due().flatMap(({ tables }) => tables.map(relationKey)));
      const views = namesIn(unread.filter((view) => !going.has(relationKey(view))));
      unread = unread.filter((view) => going.has(relationKey(view)));
      keep((candidate) => {
        const place = placeOf(views, candidate);
        return place && `${place} reads it`;
      });
    }
    return [];
  } catch (error) {
    keep(() => "its readers are unknown");
    return [
      `Nothing was dropped, as the warehouse's views or recent reads could not be listed. ${messageOf(error)}`,
    ];
  }
}

const schemaKey = ({ database, schema }: SchemaRef): string => JSON.stringify([database, schema]);

function namesIn(definitions: Definition[]): NameIndex {
  const names = new NameIndex();
  for (const { schema, name, sql } of definitions) {
    names.addSql(sql, `${schema}.${name}`);
    // A view may name a table of its own schema without the schema.
    names.addWords(sql, `${schema}.${name}`, schema);
  }
  return names;
}
