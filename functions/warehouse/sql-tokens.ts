// Splits SQL just far enough to tell strings, comments and names from the rest. It never parses.
import type { Dialect } from "../ports/warehouse.ts";

export interface SqlToken {
  kind: "space" | "comment" | "string" | "name" | "symbol";
  text: string;
  /** For a name: its dotted parts, without their quotes. */
  parts: string[];
}

const SPACE = /[ \t\r\n\f]+/y;
/** A number, a parameter, an operator, or else one character. None takes in the start of a string. */
const SYMBOL = /\.?\d(?:[eE][+-]\d|[\w.])*|(?:@+(?![eE]')|\$)\w+|->>?|:[:=]|(?:(?!\/\*)[<>=!~^&|@*/%])+|./suy;

function blockComment(sql: string, start: number, nests: boolean): string | undefined {
  if (!sql.startsWith("/*", start)) return undefined;
  const marks = nests ? /\/\*|\*\//g : /\*\//g;
  marks.lastIndex = start + 2;
  for (let depth = 1, mark = marks.exec(sql); mark; mark = marks.exec(sql)) {
    depth += mark[0] === "/*" ? 1 : -1;
    if (depth === 0) return sql.slice(start, marks.lastIndex);
  }
  return undefined;
}

function tokenAt(sql: string, start: number, dialect: Dialect): SqlToken {
  const match = (pattern: RegExp): string | undefined => {
    pattern.lastIndex = start;
    return pattern.exec(sql)?.[0];
  };
  const token = (kind: SqlToken["kind"], text: string | undefined): SqlToken | undefined =>
    text ? { kind, text, parts: kind === "name" ? dialect.splitIdentifier(text) : [] } : undefined;
  return (
    token("space", match(SPACE)) ??
    token("comment", match(dialect.lineComment) ?? blockComment(sql, start, dialect.commentsNest)) ??
    token("string", match(dialect.stringLiteral)) ??
    token("name", match(dialect.identifier)) ??
    token("symbol", sql.startsWith("/*", start) ? undefined : match(SYMBOL)) ?? {
      // A comment that is never closed.
      kind: "symbol",
      text: sql.slice(start),
      parts: [],
    }
  );
}

/** The tokens' texts, joined, are the SQL. */
export function tokenize(sql: string, dialect: Dialect): SqlToken[] {
  const tokens: SqlToken[] = [];
  for (let start = 0; start < sql.length; ) {
    const token = tokenAt(sql, start, dialect);
    tokens.push(token);
    start += token.text.length;
  }
  return tokens;
}

export const isBlank = ({ kind }: SqlToken): boolean => kind === "space" || kind === "comment";

/** Without the semicolons that end the statement. */
export function withoutTerminator(tokens: SqlToken[]): SqlToken[] {
  const last = tokens.findLastIndex((token) => !isBlank(token) && token.text !== ";");
  return tokens.filter((token, index) => index <= last || token.text !== ";");
}
