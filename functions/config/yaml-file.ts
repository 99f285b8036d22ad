import { type Document, isMap, isNode, isSeq, LineCounter, parseDocument, stringify } from "yaml";
import type { z } from "zod";
import { messageOf, UsageError } from "../lib/errors.ts";
import { findProblems, pathText } from "./problems.ts";
import { readAsMeant } from "./yaml-coercion.ts";

export const MAX_YAML_BYTES = 256 * 1024;

const LAYOUT_ERRORS = ["DUPLICATE_KEY", "MULTIPLE_DOCS", "TAB_AS_INDENT"];
const QUOTING_HINT =
  ' Check the indentation, and put quotes around a value that holds ": " or starts with * # @ or {.';

export interface YamlFile<T> {
  /** As written, in plain JSON. */
  raw: Record<string, unknown>;
  value: T;
}

/** Throws a UsageError that gives the file and line of every problem. */
export function parseYamlFile<T>(fileName: string, saved: string, schema: z.ZodType<T>): YamlFile<T> {
  if (Buffer.byteLength(saved) > MAX_YAML_BYTES) {
    throw new UsageError(`${fileName} is larger than the limit of ${MAX_YAML_BYTES / 1024} KB.`);
  }
  // Text copied from a web page has no-break spaces where YAML needs plain ones.
  const source = saved
    .replace(/\r\n?/g, "\n")
    .replace(/(?:^|[:,-])[ \u00a0]+/gm, (gap) => gap.replaceAll("\u00a0", " "));
  if (/^\s*```/.test(source))
    throw new UsageError(`${fileName}:1: remove the \`\`\` lines that were copied with it.`);
  if (source.includes("\0")) throw new UsageError(`${fileName} is not UTF-8 text. Save it as UTF-8.`);
  const lineCounter = new LineCounter();
  const document = parseDocument(source, { lineCounter, merge: true, prettyErrors: false });
  const at = (offset: number): string => `${fileName}:${lineCounter.linePos(offset).line}`;

  // YAML reserves the backtick, but people paste table names from BigQuery with it, and the value is read all the same.
  const syntaxError = document.errors.find(
    ({ code, pos }) => code !== "BAD_SCALAR_START" || source[pos[0]] !== "`",
  );
  if (syntaxError) {
    const hint = LAYOUT_ERRORS.includes(syntaxError.code) ? "" : QUOTING_HINT;
    throw new UsageError(`${at(syntaxError.pos[0])}: not valid YAML: ${syntaxError.message}.${hint}`);
  }
  readAsMeant(document, (node, message) => {
    throw new UsageError(`${at(node.range?.[0] ?? 0)}: ${message}`);
  });

  let raw: Record<string, unknown>;
  try {
    raw = document.toJS() ?? {};
  } catch (error) {
    throw new UsageError(`${fileName}: not valid YAML: ${messageOf(error)}`);
  }
  const parsed = findProblems(schema, raw);
  if ("value" in parsed) return { raw, value: parsed.value };
  const lines = parsed.problems.map(({ path, message }) => {
    return `${at(offsetOf(document, path))}: ${path.length > 0 ? `${pathText(path)}: ` : ""}${message}`;
  });
  throw new UsageError(lines.join("\n"));
}

/** Text that `parseYamlFile` reads back as `raw`: a word such as "no" keeps its quotes. */
export function yamlFileText(raw: Record<string, unknown>): string {
  return stringify(raw, { compat: "yaml-1.1" });
}

/** Where the deepest part of the path that exists is written. */
function offsetOf(document: Document, path: PropertyKey[]): number {
  let node: unknown = document.contents;
  let offset = 0;
  for (const part of path) {
    const pair = isMap(node) ? node.items.find(({ key }) => String(key) === part) : undefined;
    node = isSeq(node) ? node.items[Number(part)] : pair?.value;
    const place = pair?.key ?? node;
    if (!isNode(place)) break;
    offset = place.range?.[0] ?? offset;
  }
  return offset;
}
