// What hooks do, read from their text and that of the macros which they call.
import { hooksOf, withMacros } from "../appends/traits.ts";
import { type JinjaReads, readsOf } from "../fingerprints/jinja-uses.ts";
import { writeStatements } from "../fingerprints/write-statements.ts";
import type { Manifest, ManifestNode } from "../manifest.ts";

const MACRO_CALL = /\{\{-?\s*(?:\w+\.)?(\w+)\s*\((?:(?!\}\}).)*\}\}/gs;
const LOGS = /\{(?:\{-?|%-?\s*do)\s*(?:log|print)\s*\((?:(?![%}]\}).)*[%}]\}/gs;
export const CHANGES_NO_TABLE = /^(grant|revoke|set|use|create\s+schema)\b/i;
/** Its last part is spelt out. */
const TABLE = String.raw`(?:(?:\{\{[^{}]*\}\}|[\w"\x60-])+\.)*["\x60]?(\w+)["\x60]?`;
/** It ends in `this`, or in a macro's argument, which is taken to be `this`. */
const OWN_TABLE = /^(?!all\s|future\s)(?!.*\b(ref|source)\s*\().*\}\}["`]?$/is;
const KEEPS_LOG = new RegExp(
  String.raw`^(?:insert\s+into\s+${TABLE}\s*(?:\([^()]*\)|\s)\s*values\b|create\s+table\s+if\s+not\s+exists\s+${TABLE}\s*\()`,
  "i",
);

/** The text of each of a node's hooks. A project's hook is a node of its own. */
export function hookTexts(node: ManifestNode, { macros = {} }: Manifest): string[] {
  const hooks =
    node.resource_type === "operation"
      ? [node.raw_code ?? ""]
      : [...hooksOf(node, "pre"), ...hooksOf(node, "post")];
  return hooks.map((hook) => withMacros(hook, node, macros));
}

/** Whether rendering the node's SQL may change a table, as a hook would. */
export function writesFromJinja({ queries, writes }: JinjaReads): boolean {
  return queries && writes;
}

/** Undefined when its Jinja may run others. */
export function statementsOf(text: string): string[] | undefined {
  if (readsOf(text).queries) return undefined;
  const hookText = text.replace(LOGS, " ");
  if (/\{%-?\s*(do|call)\b/.test(hookText)) return undefined;
  const defined = new Set([...hookText.matchAll(/\{%-?\s*macro\s+(\w+)/g)].map(([, name]) => name));
  return hookText
    .replace(MACRO_CALL, (call, name: string) => (defined.has(name) ? ";" : call))
    .replace(/\{%-?\s*(end)?macro\b.*?%\}/gs, ";")
    .replace(/\{%.*?%\}/gs, " ")
    .split(";")
    .map((statement) => statement.trim())
    .filter(Boolean);
}

export function onlyGrants(hookText: string): boolean {
  return statementsOf(hookText)?.every((statement) => /^(grant|revoke)\b/i.test(statement)) ?? false;
}

/** Whether it grants on a table that may not be its node's, and that may so lose the grant while the node is reused. */
export function grantsOnOtherTables(hookText: string): boolean {
  return (statementsOf(hookText) ?? []).some((statement) => {
    const object = /\son\s+(.*?)\s+(?:to|from)\s/is.exec(statement)?.[1];
    return object !== undefined && !/^(schema|database)\s/i.test(object) && !OWN_TABLE.test(object);
  });
}

/** The tables, in lower case, in which these hooks keep a log. Undefined if they may change any other. */
export function logTablesOf(hookTexts: string[]): string[] | undefined {
  const tables: string[] = [];
  for (const statement of hookTexts.flatMap((text) => statementsOf(text) ?? [undefined])) {
    if (statement === undefined) return undefined;
    if (CHANGES_NO_TABLE.test(statement)) continue;
    const [, inserted, created] = KEEPS_LOG.exec(statement) ?? [];
    const table = inserted ?? created;
    if (!table) return undefined;
    tables.push(table.toLowerCase());
  }
  return tables;
}

/** The last word of a table's name as a hook spells it, in lower case. */
export const lastPart = (name = ""): string => name.toLowerCase().match(/\w+/g)?.at(-1) ?? "";

/** The last name in the target of each statement that writes, in lower case. */
export function namesWrittenBy(hookText: string): string[] {
  return writeStatements(hookText).flatMap(({ target }) => lastPart(target) || []);
}
