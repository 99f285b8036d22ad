// Splits SQL just far enough to tell strings, comments and names from the rest. It never parses.

export interface SqlToken {
  kind: "space" | "comment" | "string" | "name" | "symbol";
  text: string;
  /** For a name: its dotted parts, without their quotes. */
  parts: string[];
}

interface Lexicon {
  lineComment: RegExp;
  commentsNest: boolean;
  /** One that is never closed runs to the end, so that nothing in it is ignored. */
  string: RegExp;
  name: RegExp;
  parts(name: string): string[];
}

const WORD = String.raw`[\p{L}_][\p{L}\p{N}_$]*`;
const BACKTICKED = String.raw`\x60(?:[^\x60\\]|\\.)*\x60`;
/** A project's name may hold dashes without quotes. Only the two parts after it tell that from a minus. */
const DASHED_PROJECT = String.raw`[a-z][a-z\d]*(?:-[a-z\d]+){1,14}(?=\.[\w\x60]+\.[\w\x60])`;
const DOUBLE_QUOTED = `"(?:[^"]|"")*"`;

const BIGQUERY: Lexicon = {
  lineComment: /(?:--|#)[^\r\n]*/y,
  commentsNest: false,
  string: /(?:r?b?|br)('''|"""|'|")(?:\\.|\\$|(?!\1)[^\\])*(?:\1|$)/isy,
  name: new RegExp(
    String.raw`(?:${DASHED_PROJECT}|${WORD}|${BACKTICKED})(?:\.(?:${WORD}|${BACKTICKED}))*`,
    "suy",
  ),
  parts: (name) => name.replaceAll("`", "").split("."),
};

const DUCKDB: Lexicon = {
  lineComment: /--[^\r\n]*/y,
  commentsNest: true,
  string:
    /[eE]'(?:[^'\\]|\\.|\\$|'')*(?:'|$)|[bBxX]?'(?:[^']|'')*(?:'|$)|(\$(?:[A-Za-z_]\w*)?\$).*?(?:\1|$)/sy,
  name: new RegExp(String.raw`(?:${WORD}|${DOUBLE_QUOTED})(?:\.(?:${WORD}|${DOUBLE_QUOTED}))*`, "uy"),
  parts: (name) =>
    (name.match(/"(?:[^"]|"")*"|[^."]+/g) ?? []).map((part) =>
      part.startsWith('"') ? part.slice(1, -1).replaceAll('""', '"') : part,
    ),
};

const SPACE = /[ \t\r\n\f]+/y;
/** A number, a parameter, an operator, or else one character. */
const SYMBOL = /\.?\d(?:[eE][+-]\d|[\w.])*|[@$]+\w+|->>?|:[:=]|(?:(?!\/\*)[<>=!~^&|@*/%])+|./suy;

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

function tokenAt(sql: string, start: number, lexicon: Lexicon): SqlToken {
  const match = (pattern: RegExp): string | undefined => {
    pattern.lastIndex = start;
    return pattern.exec(sql)?.[0];
  };
  const token = (kind: SqlToken["kind"], text: string | undefined): SqlToken | undefined =>
    text ? { kind, text, parts: kind === "name" ? lexicon.parts(text) : [] } : undefined;
  return (
    token("space", match(SPACE)) ??
    token("comment", match(lexicon.lineComment) ?? blockComment(sql, start, lexicon.commentsNest)) ??
    token("string", match(lexicon.string)) ??
    token("name", match(lexicon.name)) ??
    token("symbol", sql.startsWith("/*", start) ? undefined : match(SYMBOL)) ?? {
      // A comment that is never closed.
      kind: "symbol",
      text: sql.slice(start),
      parts: [],
    }
  );
}

export type Dialect = "bigquery" | "duckdb";

/** The tokens' texts, joined, are the SQL. */
export function tokenize(sql: string, dialect: Dialect): SqlToken[] {
  const tokens: SqlToken[] = [];
  for (let start = 0; start < sql.length; ) {
    const token = tokenAt(sql, start, dialect === "bigquery" ? BIGQUERY : DUCKDB);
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
