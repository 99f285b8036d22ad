// Finds the SQL statements that write, in text that may hold Jinja. In doubt, words count as such a statement.

export interface WriteStatement {
  /** `edits` changes or removes rows that a table has, and `replaces` gives a table or view other contents. */
  effect: "adds" | "edits" | "replaces" | "other";
  /** The table as it is spelt. It is empty where the statement names none. */
  target: string;
}

/** A table's name. A Jinja tag in it ends at its own braces, and never at those of a later tag. */
export const NAME = String.raw`(?:\{\{(?:(?!\}\}).)*\}\}|[^\s(;),{])+`;
// In a grant, ON follows the same words.
const target = (names: string): string => String.raw`\s+(?!on\s)(?:only\s+)?(${names}|(?=\{%))`;
const TARGET = target(NAME);
const TARGETS = target(String.raw`${NAME}(?:\s*,\s*${NAME})*`);
const KIND = String.raw`(?:(?:temp|temporary|unlogged|transient|external|materialized)\s+)?(?:table|view)`;
const followedBy = (words: string): string => String.raw`(?=\s[^;]{0,400}?\b(?:${words})\b)`;

/**
 * Each has one group, for its tables. BigQuery lets INSERT, DELETE and MERGE go without their second word,
 * so a later word confirms those.
 */
const FORMS: [WriteStatement["effect"], string][] = [
  ["adds", String.raw`insert\s+(?:or\s+ignore\s+)?into${TARGET}`],
  ["adds", String.raw`insert(?!\s+(?:into|overwrite|or)\s)${followedBy("select|values")}${TARGET}`],
  ["adds", String.raw`(?:copy\s+into|load\s+data\s+into(?:\s+table)?)${TARGET}`],
  ["adds", String.raw`copy(?!\s+(?:into|from|as)\s)${followedBy("from|to")}${TARGET}`],
  ["edits", String.raw`(?:delete\s+from|merge\s+into)${TARGET}`],
  ["edits", String.raw`delete(?!\s+from\s)${followedBy("where")}${TARGET}`],
  ["edits", String.raw`merge(?!\s+into\s)${followedBy("using")}${TARGET}`],
  ["edits", String.raw`update(?!\s+set\s)${followedBy("set")}${TARGET}`],
  ["edits", String.raw`truncate(?:\s+table)?${TARGETS}`],
  ["replaces", String.raw`(?:insert|load\s+data)\s+overwrite(?:\s+(?:into|table))?${TARGET}`],
  ["replaces", String.raw`insert\s+or\s+replace\s+into${TARGET}`],
  ["replaces", String.raw`create\s+(?:or\s+replace\s+)?${KIND}(?!\s+if\s+not\b)${TARGET}`],
  ["other", String.raw`create\s+${KIND}\s+if\s+not\s+exists${TARGET}`],
  ["other", String.raw`(?:alter|refresh)\s+${KIND}(?:\s+(?:if\s+exists|concurrently))?${TARGET}`],
  ["other", String.raw`drop\s+${KIND}(?:\s+if\s+exists)?${TARGETS}`],
  ["other", String.raw`(?:create|replace|alter|drop)\s+(?:macro|function|procedure)\s()`],
  ["other", String.raw`(?:copy\s*\(\s*(?:select|with|from)\b|export\s+(?:data|database)\s)()`],
  // Jinja has a `call` of its own.
  ["other", String.raw`call(?<!\{%[-+]?\s*call)\s+${NAME}\s*\(()`],
];
const STATEMENT = new RegExp(String.raw`\b(?:${FORMS.map(([, form]) => form).join("|")})`, "gis");
const NAMES = new RegExp(NAME, "gs");

export function writeStatements(text: string): WriteStatement[] {
  return [...text.matchAll(STATEMENT)].flatMap(([, ...groups]) =>
    FORMS.flatMap(([effect], index) => {
      const targets = groups[index];
      return targets === undefined
        ? []
        : (targets.match(NAMES) ?? [""]).map((target) => ({ effect, target }));
    }),
  );
}
