// The Jinja that a node runs, as it is written.
import type { Manifest, ManifestNode } from "../manifest.ts";

/** Every string in a value from YAML or JSON. */
export function stringsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return value && typeof value === "object" ? Object.values(value).flatMap(stringsIn) : [];
}

/** Its hooks and SQL header, which no manifest holds in rendered form. */
export function hooksOf({ config }: ManifestNode): string {
  const settings: Record<string, unknown> = config ?? {};
  return stringsIn([settings["pre-hook"], settings["post-hook"], settings.sql_header]).join("\n");
}

/** These name nodes, whose tables the graph already shows. */
export const withoutRefs = (code: string): string => code.replace(/\b(ref|source)\s*\([^()]*\)/g, "$1()");

/** Gives a function that adds to some code the project's own macros that it calls, directly or not. */
export function macroExpander(manifest: Manifest): (code: string) => string {
  const bodies = new Map<string, string>();
  for (const [id, { macro_sql = "" }] of Object.entries(manifest.macros ?? {})) {
    const [, owner, name = ""] = id.split(".");
    // A dispatched macro is called without its adapter's prefix.
    const called = name.replace(/^[a-z]+__/, "");
    if (owner === manifest.metadata.project_name)
      bodies.set(called, `${bodies.get(called) ?? ""}\n${macro_sql}`);
  }
  return (code) => {
    const texts = new Set([code]);
    for (const text of texts)
      for (const [, name = ""] of text.matchAll(/\b(\w+)\s*\(/g)) texts.add(bodies.get(name) ?? "");
    return [...texts].join("\n");
  };
}
