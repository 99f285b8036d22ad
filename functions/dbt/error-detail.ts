import { stripVTControlCharacters } from "node:util";

/** What dbt puts before an error, at the start of a line. Each may carry a name or a path. */
const HEADER = new RegExp(
  `^(?:${[
    String.raw`(?:Database|Runtime|Compilation|Parsing) Error(?: in .{1,1000}?\.(?:sql|py|csv|ya?ml)\)| in .*| while \w+ \w+ in \w+ "[^"]*"|(?=:|$))`,
    "(?:Unhandled|Internal) error while executing.*",
    String.raw`\S{1,300} failed, error`,
    "Python model failed",
    String.raw`Exception on worker thread\.`,
    "Encountered an error(?: while running operation)?",
    String.raw`error(?=: dbt\d)|dbt\d{4}(?=:)`,
  ].join("|")}):?\\s*`,
);
const MAX_HEADERS_ON_A_LINE = 8;

/** Lines that say where an error happened, or repeat the user's code. */
const PLACE_OR_ECHO =
  /^(?:compiled (?:code|SQL) at |> (?:in|called by) |--> |LINE \d+:|\d+ \| |Traceback \(most recent|[\^~]+$)/i;
/** Lines whose echo goes on in the lines indented below them: a Python frame, Jinja's "line 3". */
const INDENTED_ECHO = /^(?:File ".*", line \d|line \d+$)/;
/** Postgres ends with the statement that failed, over any number of lines. */
const CLOSING_ECHO = /^(?:QUERY|CONTEXT|STATEMENT): /;

/** The error's own words: no colours, dbt headers, file paths, macro trail, traceback or echoed code. */
export function errorDetail(message: string): string {
  const kept: string[] = [];
  let echoIndent = Infinity;
  for (const line of stripVTControlCharacters(message).split(/\r?\n/)) {
    const text = line.trim();
    const indent = line.length - line.trimStart().length;
    if (text === "" || indent > echoIndent) continue;
    if (kept.length > 0 && CLOSING_ECHO.test(text)) break;
    echoIndent = INDENTED_ECHO.test(text) ? indent : Infinity;
    if (echoIndent === Infinity && !PLACE_OR_ECHO.test(text)) kept.push(withoutHeaders(text));
  }
  return kept.filter((line) => line !== "").join("\n");
}

function withoutHeaders(line: string): string {
  let rest = line;
  for (let peeled = 0; peeled < MAX_HEADERS_ON_A_LINE && HEADER.test(rest); peeled++) {
    rest = rest.replace(HEADER, "");
  }
  return rest;
}

const QUOTED = /(?<![\w\\])(?:'[^'\n]*'|"[^"\n]*"|`[^`\n]*`)/g;
/** Python prints an exception's own message in quotes, and so does a JSON error body. */
const BEFORE_A_MESSAGE =
  /(?:(?:^|\n|[:\]] |\b(?!KeyError)\w*(?:Error|Exception|Disconnected))\((?:\d+, )?|"message": ?)$/;

/** Blanks quoted names and values. The length stays, so a position means the same in both texts. */
export function withoutQuotedValues(detail: string): string {
  return detail.replace(QUOTED, (quoted: string, at: number) =>
    BEFORE_A_MESSAGE.test(detail.slice(Math.max(0, at - 40), at))
      ? ` ${withoutQuotedValues(quoted.slice(1, -1))} `
      : "?".repeat(quoted.length),
  );
}
