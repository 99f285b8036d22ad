// Whether hooks leave the same tables when they run twice. A statement that isn't recognised counts against that.
import { NAME } from "../fingerprints/write-statements.ts";
import { CHANGES_NO_TABLE, lastPart, statementsOf } from "./hooks.ts";

const TABLE = `(${NAME})`;
const pattern = (source: string): RegExp => new RegExp(source, "is");

const HARMLESS =
  /^(install|load\s+\w+$|attach|pragma|analyze|vacuum|checkpoint|comment|refresh\s+materialized|create\s+[\w\s]{1,30}?\sif\s+not\s+exists|(create(\s+or\s+replace)?|drop)\s+(function|macro|procedure|view|type|secret))\b/i;
const REPLACES = pattern(String.raw`^create\s+(?:or\s+replace\s+)?table\s+${TABLE}`);
const CLEARS = pattern(
  String.raw`^(?:delete\s+from|truncate(?:\s+table)?|drop\s+table\s+if\s+exists)\s+${TABLE}$`,
);
const ADDS = pattern(
  String.raw`^(?:insert\s+into|copy(?:\s+into)?)\s+${TABLE}(\s*(?:\([^()]*\))?\s*values\b)?`,
);
const READS = new RegExp(String.raw`\b(?:from|join)\s+${TABLE}`, "gis");

/** Tables of one name are taken for the same, unless both are spelt out with different schemas. */
function readsItself(statement: string): boolean {
  const target = REPLACES.exec(statement)?.[1] ?? "";
  const schemaOf = (name: string): string | undefined =>
    /^(?:\w+\.)?(\w+)\.\w+$/.exec(name)?.[1]?.toLowerCase();
  return [...statement.matchAll(READS)].some(([, name = ""]) => {
    const [read, written] = [schemaOf(name), schemaOf(target)];
    return lastPart(name) === lastPart(target) && (!read || !written || read === written);
  });
}

/** A second row in a log is no harm, unless the log is one of `sources`. */
export function isRepeatable(hookTexts: string[], sources: Set<string>): boolean {
  const statements = hookTexts.flatMap((text) => statementsOf(text) ?? ["unreadable"]);
  // Then a statement that clears a table may be left out.
  const branches = hookTexts.some((text) => /\{%-?\s*if\b/.test(text));
  const [startedAfresh, copied] = [new Set<string>(), new Set<string>()];
  /** What each statement reads that adds rows to those of earlier nights. It must be cleared afterwards. */
  let inboxes: string[][] = [];
  for (const statement of statements) {
    if (CHANGES_NO_TABLE.test(statement) || HARMLESS.test(statement)) continue;
    const reads = [...statement.matchAll(READS)].map(([, name]) => lastPart(name));
    const [replaced, cleared] = [REPLACES, CLEARS].map((kind) => kind.exec(statement)?.[1]).map(lastPart);
    const [, added, asValues] = ADDS.exec(statement) ?? [];
    const emptied = replaced || cleared;
    if (emptied && copied.has(emptied)) return false;
    if (replaced && readsItself(statement)) return false;
    if (replaced || startedAfresh.has(lastPart(added))) for (const name of reads) copied.add(name);
    if (emptied) {
      if (branches) continue;
      if (cleared) inboxes = inboxes.filter((names) => !names.includes(cleared));
      startedAfresh.add(emptied);
    } else if (!added) return false;
    else if (!startedAfresh.has(lastPart(added)) && (!asValues || sources.has(lastPart(added))))
      inboxes.push(reads);
  }
  return inboxes.length === 0;
}
