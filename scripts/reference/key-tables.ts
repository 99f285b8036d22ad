// The tables of docs/reference/config.md, from the schema's own descriptions.
import type { JsonSchema } from "./json-schema.ts";

export const KEYS_HEADING = "## Keys\n";

function objectIn(schema: JsonSchema): { shape: JsonSchema; isList: boolean } | undefined {
  if (schema.properties) return { shape: schema, isList: false };
  const item = schema.items && objectIn(schema.items as JsonSchema);
  return item ? { ...item, isList: true } : schema.anyOf?.map(objectIn).find(Boolean);
}

function defaultOf(schema: JsonSchema, isRequired: boolean): string {
  if (isRequired) return "required";
  const text = typeof schema.default === "string" ? schema.default : JSON.stringify(schema.default);
  return text === undefined || text === "{}" || text === "[]" ? "" : `\`${text}\``;
}

function row(path: string, schema: JsonSchema, isRequired: boolean): string {
  if (!schema.description && !objectIn(schema)) throw new Error(`The config key ${path} has no description.`);
  return `| \`${path}\` | ${defaultOf(schema, isRequired)} | ${(schema.description ?? "").replaceAll("|", "\\|")} |`;
}

function rowsUnder(prefix: string, parent: JsonSchema): string[] {
  return Object.entries(parent.properties ?? {}).flatMap(([key, value]) => {
    const schema = value as JsonSchema;
    const inner = objectIn(schema);
    const own =
      schema.description || !inner
        ? [row(prefix + key, schema, parent.required?.includes(key) ?? false)]
        : [];
    return [...own, ...(inner ? rowsUnder(`${prefix}${key}${inner.isList ? "[]" : ""}.`, inner.shape) : [])];
  });
}

export function keyTables(root: JsonSchema): string {
  const table = (rows: string[]): string =>
    ["| Key | Default | Meaning |", "|---|---|---|", ...rows].join("\n");
  const entries = Object.entries(root.properties ?? {}) as [string, JsonSchema][];
  const plain = entries
    .filter(([, schema]) => !objectIn(schema))
    .map(([key, schema]) => row(key, schema, false));
  const sections = entries.flatMap(([key, schema]) => {
    const inner = objectIn(schema);
    if (!inner) return [];
    return `### \`${key}\`\n\n${schema.description}${inner.isList ? " A list." : ""}\n\n${table(rowsUnder("", inner.shape))}`;
  });
  return `${[KEYS_HEADING.trim(), table(plain), ...sections].join("\n\n")}\n`;
}
