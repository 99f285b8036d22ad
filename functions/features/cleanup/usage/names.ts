// The tables that some SQL or Jinja may name. It errs towards too many, since a match only keeps a table.
import { matchesPattern } from "../../../warehouse/patterns.ts";

const QUOTES = /\\?[`"]/g;
const DOTTED = /(?<![\p{L}\p{N}_$*-])[\p{L}\p{N}_$*-]+(?:\.[\p{L}\p{N}_$*-]+)+/gu;
const BARE = /\b(?:from|join|into|update|table|using)\s+([\p{L}\p{N}_$*-]+)(?![\p{L}\p{N}_$*.(-])/gu;
const WORDS = /[\p{L}\p{N}_$-]+/gu;
const PLAIN = /^[\p{L}\p{N}_$-]+$/u;
/** A pattern with less than this of its own would match nearly every table. */
const isSpecific = (pattern: string): boolean => /[\p{L}\p{N}].*[\p{L}\p{N}]/u.test(pattern);

/** Each name is kept with the first place that gave it. Case and database are ignored. */
export class NameIndex {
  /** By `schema.table`, where the schema is `*` if it could be any. */
  readonly #exact = new Map<string, string>();
  readonly #schemas = new Map<string, string>();
  readonly #patterns = new Map<string, { schema: string; name: string; place: string }>();
  readonly #texts: [text: string, place: string][] = [];

  /** `*` stands for any text. */
  add(schema: string, name: string, place: string): void {
    const key = `${schema}.${name}`;
    if (!this.#schemas.has(schema)) this.#schemas.set(schema, place);
    const isPattern = name.includes("*") || (schema !== "*" && schema.includes("*"));
    if (!isPattern) this.#exact.set(key, this.#exact.get(key) ?? place);
    else if (isSpecific(key) && !this.#patterns.has(key)) this.#patterns.set(key, { schema, name, place });
  }

  addSql(sql: string, place: string): void {
    const text = sql
      .toLowerCase()
      .replace(QUOTES, "")
      .replace(/\s+/g, " ")
      .replace(/ ?\. ?/g, ".");
    this.#texts.push([sql.toLowerCase(), place]);
    for (const [dotted] of text.matchAll(DOTTED)) {
      // A comment or a minus may follow a name without a space.
      for (const parts of [dotted.split("."), dotted.replace(/-[^.]*$/, "").split(".")])
        for (let at = 1; at < parts.length; at++) this.add(parts[at - 1] ?? "", parts[at] ?? "", place);
    }
    for (const [, name = ""] of text.matchAll(BARE))
      if (!text.includes(` ${name} as (`)) this.add("*", name, place);
  }

  /** Text in which any word could be a table of `schema`, or, without one, any table or schema. */
  addWords(text: string, place: string, schema = "*"): void {
    this.#texts.push([text.toLowerCase(), place]);
    for (const [word] of text.toLowerCase().matchAll(WORDS)) {
      this.add(schema.toLowerCase(), word, place);
      if (schema === "*" && !this.#schemas.has(word)) this.#schemas.set(word, place);
    }
  }

  placeOfTable(table: { schema: string; name: string }): string | undefined {
    const [schema, name] = [table.schema.toLowerCase(), table.name.toLowerCase()];
    if (!PLAIN.test(name) || !PLAIN.test(schema)) {
      const spellings = [name, name.replaceAll('"', '""')];
      const found = this.#texts.find(([text]) => spellings.some((spelling) => text.includes(spelling)));
      if (found) return found[1];
    }
    return (
      this.#exact.get(`${schema}.${name}`) ??
      this.#exact.get(`*.${name}`) ??
      [...this.#patterns.values()].find(
        (one) => matchesPattern(one.schema, schema) && matchesPattern(one.name, name),
      )?.place
    );
  }

  placeOfSchema(schema: string): string | undefined {
    return (
      this.#schemas.get(schema.toLowerCase()) ??
      [...this.#patterns.values()].find((one) => isSpecific(one.schema) && matchesPattern(one.schema, schema))
        ?.place
    );
  }
}
