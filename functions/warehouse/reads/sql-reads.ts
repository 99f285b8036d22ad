// What compiled SQL reads, from its text. A warehouse's parser or dry run would cost a request for each node, gives
// no line, and on PostgreSQL and BigQuery doesn't list the functions.
import * as z from "zod";
import { shorten } from "../../lib/text.ts";
import type { Dialect, Relation } from "../../ports/warehouse.ts";
import { DIALECTS } from "../dialects.ts";
import { type Item, sqlTree } from "./sql-tree.ts";
import {
  isRelativeTime,
  kindOfCall,
  kindOfTableFunction,
  kindOfWord,
  type Varying,
  varyingSchema,
} from "./varying.ts";

export const sqlReadsSchema = z.object({
  /** The first thing that varies whatever the warehouse holds. */
  varies: varyingSchema.optional(),
  /** `mayBeColumn`: BigQuery's `from orders o, o.items` is spelt like a dataset's table. */
  tables: z.array(
    z.object({ parts: z.array(z.string()), line: z.number(), mayBeColumn: z.literal(true).optional() }),
  ),
  /** In lower case, with any schema. */
  functions: z.array(z.object({ name: z.string(), line: z.number() })),
});

export type SqlReads = z.output<typeof sqlReadsSchema>;

const words = (text: string): Set<string> => new Set(text.split(/\s+/));
const ENDS_FROM = words(
  "select values where group having order qualify window limit union intersect except ;",
);
/** In these, FROM comes before a column. */
const TAKES_FROM = words("extract substring trim overlay");
/** At the start of a query, these come before a table. */
const READS_TABLE = words("pivot unpivot pivot_wider pivot_longer summarize describe show");
/** These may come before a parenthesis without being a call. */
const SYNTAX =
  words(`all and any array as asof between by case cast columns cube distinct else escape except exclude
  exists filter from group grouping having ilike in intersect interval is join key lateral like limit materialized not
  offset on or over partition pivot qualify rename rollup row select sets some struct then to try_cast union unpivot
  using values when where with zone`);

class Reader {
  varies: Varying | undefined;
  readonly tables: Item[] = [];
  readonly functions = new Map<string, number>();
  /** Every name that could be a table's alias. */
  readonly aliases = new Set<string>();

  constructor(private readonly dialect: Dialect) {}

  /** `opener` is the word before the bracket, and `inFrom` says that the bracket stands where a table would. */
  read(items: Item[], outerCtes: ReadonlySet<string>, opener = "", inFrom = false): void {
    let ctes = outerCtes;
    let expectsTable = inFrom;
    let withClause: "plain" | "recursive" | undefined;
    const wordAt = (index: number): string => items[index]?.word ?? "";
    for (let index = 0; index < items.length; index++) {
      const item = items[index] as Item;
      const { word } = item;
      const before = wordAt(index - 1);
      const isTable = expectsTable;
      expectsTable = false;
      const body =
        withClause && ["with", "recursive", ","].includes(before) ? cteBody(items, index) : undefined;
      if (body) {
        const withThis = new Set([...ctes, this.#key(item)]);
        this.read(items[body]?.inside ?? [], withClause === "recursive" ? withThis : ctes);
        [ctes, index] = [withThis, body];
      } else if (item.inside) this.read(item.inside, ctes, before, isTable);
      else if (word === "with" && startsCtes(items, index)) {
        withClause = wordAt(index + 1) === "recursive" ? "recursive" : "plain";
        inFrom = false;
      } else if (word === "from" || word === "join") {
        const isComparison = before === "distinct" && ["is", "not"].includes(wordAt(index - 2));
        expectsTable = !isComparison && !TAKES_FROM.has(opener);
        inFrom ||= expectsTable;
        withClause = undefined;
      } else if (word === ",") expectsTable = inFrom;
      else if (ENDS_FROM.has(word)) [inFrom, withClause] = [false, undefined];
      else if (
        word === "table" ||
        (READS_TABLE.has(word) && (index === 0 || withClause || before === "as"))
      ) {
        expectsTable = items[index + 1]?.kind !== "symbol" || wordAt(index + 1) === "(";
        withClause = undefined;
        // A column may be called `pivot`, and so may a table's alias.
        if (index === 0) inFrom = false;
      } else if (isTable && word === "only") {
        // A version doesn't say which of its rows are in the tables that inherit from it.
        this.#note("unreadable", item);
        expectsTable = true;
      } else if (isTable && (word === "lateral" || word === ":" || wordAt(index + 1) === ":"))
        expectsTable = true;
      else if (isTable) this.#readTable(item, items[index + 1], ctes);
      else this.#readExpression(items, index, inFrom);
    }
  }

  #readTable(item: Item, next: Item | undefined, ctes: ReadonlySet<string>): void {
    if (item.kind !== "name") this.#note(item.kind === "string" ? "file" : "unreadable", item);
    else if (next?.word === "(") {
      this.#readCall(item, next);
      this.#note(kindOfTableFunction(item.parts.join(".").toLowerCase(), this.dialect), item);
    } else {
      this.aliases.add(lastPart(item));
      if (item.parts.length > 1 || !ctes.has(this.#key(item))) this.tables.push(item);
    }
  }

  #readExpression(items: Item[], index: number, inFrom: boolean): void {
    const [previous, item, next] = [items[index - 1], items[index] as Item, items[index + 1]];
    const { kind, text, word, parts } = item;
    if (kind === "string" && isRelativeTime(text, this.dialect)) this.#note("clock", item);
    if (kind === "symbol" && /^@+\w/.test(text)) this.#note("session", item);
    if (kind !== "name") return;
    if (inFrom) this.aliases.add(lastPart(item));
    const before = previous?.word ?? "";
    if (word === "sample" && (before === "using" || (inFrom && /^[\d(]/.test(next?.text ?? ""))))
      this.#note("chance", item);
    else if (word === "immediate" && before === "execute") this.#note("unreadable", item);
    else if (next?.word !== "(") {
      if (parts.length === 1 && before !== "as" && (word || lastPart(item) !== "user"))
        this.#note(kindOfWord(lastPart(item), this.dialect), item);
    } else if (before === "function" || before === "macro") this.#note("function", item);
    else if (!SYNTAX.has(word) && before !== "view" && before !== "::") {
      // After AS comes a type or an alias, and so does an alias after a table: `range(3) t(n)`.
      const isAlias = inFrom && previous?.word === "(" && next.inside?.every(isNameOrComma);
      const isTypeOrAlias = before === "as" && next.inside?.every((part) => !part.inside);
      if (isAlias || isTypeOrAlias) this.#note(kindOfCall(lastPart(item), 0), item);
      else this.#readCall(item, next);
    }
  }

  #readCall(item: Item, { inside = [] }: Item): void {
    this.#note(kindOfCall(lastPart(item), inside.filter(({ word }) => word === ",").length + 1), item);
    const name = item.parts.join(".").toLowerCase();
    if (!this.functions.has(name)) this.functions.set(name, item.line);
  }

  #note(kind: Varying["kind"] | undefined, { text, line }: Item): void {
    if (kind) this.varies ??= { kind, text: shorten(text, 60), line };
  }

  #key(item: Item): string {
    return this.dialect.name === "postgres" && !item.word ? item.parts.join(".") : lastPart(item);
  }
}

const lastPart = ({ parts }: Item): string => parts.at(-1)?.toLowerCase() ?? "";
const isNameOrComma = ({ kind, word }: Item): boolean => kind === "name" || word === ",";

/** Where the body is, if a CTE's name is at `index`. */
function cteBody(items: Item[], index: number): number | undefined {
  if (items[index]?.kind !== "name") return undefined;
  let at = index + (items[index + 1]?.inside ? 2 : 1);
  if (items[at++]?.word !== "as") return undefined;
  while (items[at]?.word === "not" || items[at]?.word === "materialized") at++;
  return items[at]?.inside ? at : undefined;
}

/** Not `with time zone` or `with offset`. */
function startsCtes(items: Item[], index: number): boolean {
  return cteBody(items, index + (items[index + 1]?.word === "recursive" ? 2 : 1)) !== undefined;
}

/** `named` are the relations that dbt's graph shows, which are left out. */
export function sqlReads(sql: string, dialect: Dialect, named: Relation[]): SqlReads {
  const tree = sqlTree(sql, dialect);
  if (!tree)
    return { varies: { kind: "unreadable", text: "its brackets", line: 1 }, tables: [], functions: [] };
  const reader = new Reader(dialect);
  reader.read(tree, new Set());

  const keyOf = (parts: string[]): string =>
    dialect.caseSensitiveSchemas ? parts.join(".") : parts.join(".").toLowerCase();
  const seen = new Set(named.map(({ database, schema, name }) => keyOf([database, schema, name])));
  // Some adapters write no database.
  if (!DIALECTS.includes(dialect)) for (const { schema, name } of named) seen.add(keyOf([schema, name]));
  const tables: SqlReads["tables"] = [];
  for (const { parts, line, text } of reader.tables) {
    if (seen.has(keyOf(parts))) continue;
    seen.add(keyOf(parts));
    const mayBeColumn =
      dialect.name === "bigquery" &&
      parts.length > 1 &&
      !text.startsWith("`") &&
      reader.aliases.has(parts[0]?.toLowerCase() ?? "");
    tables.push({ parts, line, ...(mayBeColumn && { mayBeColumn }) });
  }
  const functions = [...reader.functions].map(([name, line]) => ({ name, line }));
  return { ...(reader.varies && { varies: reader.varies }), tables, functions };
}
