// Finds what must survive when a model's SQL is replaced: its config, and the variables that the config reads.
import { PermanentError } from "../../lib/errors.ts";

/** A tag, a block with its end tag, or the text between them. */
interface Item {
  text: string;
  /** The tags in it, comments aside. */
  code: string;
  hasSql: boolean;
}

const BLOCK_START = /^\{%[-+]?\s*(?:(?:if|for|macro|call|filter|with)\b|set\s+\w+\s*[-+]?%\})/;
const BLOCK_END = /^\{%[-+]?\s*end/;
const DEFINITION = /^\{%[-+]?\s*(?:set|macro|call\s+set_sql_header)\b/;
const CONFIG = /\bconfig\s*\(|\bset_sql_header\b/;

/** A config holds `}}` in its maps and hooks, so the end of a tag is found as Jinja finds it. */
function tagEnd(file: string, start: number): number {
  const pieces = /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|%\}|[{}]/gs;
  pieces.lastIndex = start + 2;
  for (let depth = 0, piece = pieces.exec(file); piece; piece = pieces.exec(file)) {
    if (piece[0] === "{") depth++;
    else if (piece[0] === "%}") return pieces.lastIndex;
    else if (piece[0] === "}" && depth-- === 0) return pieces.lastIndex + 1;
  }
  return file.length;
}

function pieceAt(file: string, start: number): Item {
  const plain = /\{#.*?(?:#\}|$)|\{%[-+]?\s*raw\b.*?(?:endraw\s*[-+]?%\}|$)|.+?(?=\{[{%#]|$)/sy;
  const tag = /\{\{|\{%(?![-+]?\s*raw\b)/y;
  tag.lastIndex = plain.lastIndex = start;
  if (tag.test(file)) {
    const text = file.slice(start, tagEnd(file, start));
    return { text, code: text, hasSql: text.startsWith("{{") && !CONFIG.test(text) };
  }
  const text = plain.exec(file)?.[0] ?? file.slice(start);
  return { text, code: "", hasSql: !text.startsWith("{#") && text.replace(/--.*/g, "").trim() !== "" };
}

function itemsOf(file: string): Item[] {
  const items: Item[] = [];
  for (let start = 0, depth = 0; start < file.length; ) {
    const piece = pieceAt(file, start);
    const block = depth > 0 ? items.at(-1) : undefined;
    if (block) {
      block.text += piece.text;
      block.code += piece.code;
      block.hasSql ||= piece.hasSql && !DEFINITION.test(block.text);
    } else items.push(piece);
    if (BLOCK_START.test(piece.code)) depth++;
    else if (BLOCK_END.test(piece.code)) depth--;
    start += piece.text.length;
  }
  return items;
}

/** In SQL's comments too, Jinja runs: `-- {{ config(...) }}` is a config, and is kept as one. */
export function splitConfig(path: string, file: string): { config: string; dropsLogic: boolean } {
  const items = itemsOf(file);
  const kept = new Set(items.filter(({ code }) => CONFIG.test(code)));
  for (const user of kept) {
    const words = new Set(user.code.match(/\w+/g));
    for (const item of items) {
      const defined = [...item.code.matchAll(/\{%[-+]?\s*(?:set|macro|do)\s+(\w+)/g)];
      if (defined.some(([, name = ""]) => words.has(name))) kept.add(item);
    }
  }
  if ([...kept].some(({ hasSql }) => hasSql)) {
    throw new PermanentError(
      `${path} has its config in one Jinja block with SQL, so the two can't be separated. Move the config out of the block, or copy the SQL by hand.`,
    );
  }
  const firstSql = items.findIndex(({ hasSql }) => hasSql);
  const isHeading = (item: Item, index: number): boolean => index < firstSql && item.text.startsWith("{#");
  return {
    config: items
      .filter((item, index) => kept.has(item) || isHeading(item, index))
      .map(({ text }) => text)
      .join("\n"),
    dropsLogic: items.some(
      (item) => item.code !== "" && !kept.has(item) && !/^\{\{-?\s*(ref|source)\s*\(/.test(item.code),
    ),
  };
}
