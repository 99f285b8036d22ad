// What is stored so that rows are added once: each run's notes, and who last wrote to each appending table.
import * as z from "zod";
import { tryNoteSchema } from "../../dbt/appends/tries.ts";
import type { GraphNode } from "../../dbt/graph.ts";
import { tableVersionSchema } from "../../dbt/table-version.ts";
import type { Store } from "../../ports/store.ts";
import { type DocumentOf, defineFormat, readDocument, updateDocument } from "../../store/documents.ts";
import { type RunName, stateKey } from "../keys.ts";

export const tableNotesFormat = defineFormat(1, {
  tries: z.record(z.string(), z.record(z.string(), tryNoteSchema)),
  /** The appending models that a person's `--rebuild` reached, with the attempt that it was for. */
  forced: z.record(z.string(), z.number()),
  /** Each appending model's code as this run last saw it, and since when. A full refresh counts only if it is later. */
  code: z.record(z.string(), z.object({ fingerprint: z.string().optional(), since: z.string() })),
  /** Each source as it was before dbt built on it. One that a resume found changed is read again. */
  sources: z.record(z.string(), z.object({ version: tableVersionSchema, changed: z.boolean() })),
  /** For a source that a resume found changed: how many invocations the run had made by then. */
  changed_after: z.record(z.string(), z.number()),
  /** The same for an appending or ephemeral model whose code it found changed. */
  edited_after: z.record(z.string(), z.number()),
  /** By table, for a model that leaves out the rows that it has: its version before the invocation at `index`. */
  before_rows: z
    .record(z.string(), z.object({ version: tableVersionSchema, index: z.number() }))
    .default(() => ({})),
});

export type TableNotes = DocumentOf<typeof tableNotesFormat>;

const notesKey = (run: RunName): string => stateKey(run, "tables.json");

export async function readTableNotes(store: Store, run: RunName): Promise<TableNotes> {
  const none = {
    tries: {},
    forced: {},
    code: {},
    sources: {},
    changed_after: {},
    edited_after: {},
    before_rows: {},
  };
  return (await readDocument(store, notesKey(run), tableNotesFormat)) ?? none;
}

/** Only a step that holds the dbt lock writes them. */
export async function saveTableNotes(store: Store, run: RunName, notes: TableNotes): Promise<void> {
  await updateDocument(store, notesKey(run), tableNotesFormat, () => notes);
}

const writerSchema = z.object({
  /** The id of the run that was last given the model, or `manual`. */
  by: z.string(),
  full_refresh: z.object({ at: z.string(), by: z.string() }).optional(),
});

export type TableWriter = z.output<typeof writerSchema>;

const WRITERS_KEY = "appending-tables.json";
export const writersFormat = defineFormat(1, { tables: z.record(z.string(), writerSchema) });

export const tableKey = (node: GraphNode | undefined): string =>
  Object.values(node?.relation ?? {}).join(".");

export async function readWriters(store: Store): Promise<(node?: GraphNode) => TableWriter | undefined> {
  const { tables = {} } = (await readDocument(store, WRITERS_KEY, writersFormat)) ?? {};
  return (node) => tables[tableKey(node)];
}

export async function recordWriters(store: Store, writes: [GraphNode, TableWriter][]): Promise<void> {
  const known = writes.filter(([node]) => node.relation);
  if (known.length === 0) return;
  await updateDocument(store, WRITERS_KEY, writersFormat, (current) => {
    const tables = { ...current?.tables };
    for (const [node, writer] of known) tables[tableKey(node)] = { ...tables[tableKey(node)], ...writer };
    return { ...current, tables };
  });
}
