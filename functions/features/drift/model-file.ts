// Turns Hightouch's SQL into a dbt file that compiles back to it.

import type { Dialect } from "../../ports/warehouse.ts";
import { isBlank, type SqlToken, tokenize, withoutTerminator } from "../../warehouse/sql-tokens.ts";
import { splitConfig } from "./jinja-config.ts";
import type { KnownTable, Source } from "./sources.ts";

export interface Rewrite {
  path: string;
  /** The file as it is in the repository. */
  file: string;
  liveSql: string;
  source: Pick<Source, "id" | "parents" | "descendants">;
  tables: KnownTable[];
  dialect: Dialect;
}

export interface ModelFile {
  text: string;
  /** Dotted names after FROM or JOIN that stay as they were written. */
  unknownTables: string[];
  /** Whether the old file had Jinja besides its config, ref() and source(). */
  dropsLogic: boolean;
}

/** Whoever edits the SQL in Hightouch must not get to run Jinja in dbt. */
function asLiteral({ kind, text }: SqlToken, next: string): string {
  const escaped = text.replace(/\{/g, (brace, index) =>
    /[{%#]/.test(text[index + 1] ?? next[0] ?? "") ? "{{ '{' }}" : brace,
  );
  // Jinja turns every line ending into \n, which would change a string.
  return kind === "string" ? escaped.replaceAll("\r", "{{ '\\r' }}") : escaped.replace(/\r\n?/g, "\n");
}

function callFor(parts: string[], { source, tables }: Rewrite): string | undefined {
  const matches = tables.filter((table) => table.parts.slice(-parts.length).join("\0") === parts.join("\0"));
  if (new Set(matches.map((table) => table.parts[0])).size > 1) return undefined;
  const table = matches.find(({ id }) => source.parents.includes(id)) ?? matches[0];
  if (!table || source.descendants.includes(table.id)) return undefined;
  const call = table.id === source.id ? "this" : table.call;
  // Hightouch's default database may not be dbt's, so a name without one stays without one.
  return `{{ ${call}${parts.length === 2 ? ".include(database=false)" : ""} }}`;
}

export function modelFile(rewrite: Rewrite): ModelFile {
  const { config, dropsLogic } = splitConfig(rewrite.path, rewrite.file);
  // dbt wraps the SQL in a statement of its own, where a semicolon is an error.
  const tokens = withoutTerminator(tokenize(rewrite.liveSql, rewrite.dialect));
  const unknownTables = new Set<string>();
  let previous = "";
  const calls = tokens.map((token) => {
    const followsFrom = /^(from|join)$/i.test(previous);
    if (!isBlank(token)) previous = token.text;
    // Anywhere else, two parts are more likely an alias and its column.
    if (token.parts.length < (followsFrom ? 2 : 3)) return undefined;
    const call = callFor(token.parts, rewrite);
    if (!call && followsFrom) unknownTables.add(token.parts.join("."));
    return call;
  });
  const sql = tokens
    .map(
      (token, index) => calls[index] ?? asLiteral(token, calls[index + 1] ?? tokens[index + 1]?.text ?? ""),
    )
    .join("");
  const text = `${config && `${config.replaceAll("\r\n", "\n")}\n\n`}${sql.trim()}\n`;
  return {
    text: rewrite.file.includes("\r\n") ? text.replaceAll("\n", "\r\n") : text,
    unknownTables: [...unknownTables],
    dropsLogic,
  };
}
