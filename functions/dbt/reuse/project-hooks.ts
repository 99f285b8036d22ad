// What a project's on-run-start and on-run-end hooks mean for reuse.
import { withMacros } from "../appends/traits.ts";
import { readsOf } from "../fingerprints/jinja-uses.ts";
import { writeStatements } from "../fingerprints/write-statements.ts";
import type { Manifest, ManifestNode } from "../manifest.ts";
import { hookTexts, logTablesOf } from "./hooks.ts";
import { isRepeatable } from "./repeatable.ts";

type Moment = "on-run-start" | "on-run-end";

export const SETS_UP_SESSION = /(^|;|%\})\s*(set|use|pragma|alter\s+(session|database|role|project))\b/im;
/** The end of its name comes from Jinja, and not from a plain ref or source, so it may be any model's. */
const COMPUTED_NAME = /\{\{(?!\s*(ref|source)\(\s*['"][\w'",\s]*\)\s*\}\})[^{}]*\}\}\w*["'`]*$/;
const REVOKES_ON_TABLES = /\brevoke\s[^;]{1,200}?\son\s+(?!schema\s|database\s)/i;
const READS_RUN = /\{[{%][^}]*?\b(results|(database_)?schemas|selected_resources|graph)\b/;
/** Their hooks store what dbt did, in tables of their own. */
const LOGGING_PACKAGES = ["elementary", "dbt_artifacts"];

const hooksAt = (manifest: Manifest, moment: Moment): ManifestNode[] =>
  Object.values(manifest.nodes).filter(
    ({ resource_type, tags }) => resource_type === "operation" && tags?.includes(moment),
  );

export const projectHookTexts = (manifest: Manifest, moment: Moment): string[] =>
  hooksAt(manifest, moment).flatMap((node) => hookTexts(node, manifest));

function withoutLoggingPackages(manifest: Manifest, moment: Moment): string[] {
  const counts = ({ package_name = "" }: { package_name?: string }): boolean =>
    !LOGGING_PACKAGES.includes(package_name);
  const macros = Object.fromEntries(
    Object.entries(manifest.macros ?? {}).filter(([, macro]) => counts(macro)),
  );
  const calls = new RegExp(String.raw`\{\{-?\s*(${LOGGING_PACKAGES.join("|")})\.(?:(?!\}\}).)*\}\}`, "gs");
  return hooksAt(manifest, moment)
    .filter(counts)
    .map((node) => withMacros(node.raw_code ?? "", node, macros).replace(calls, ""));
}

/** These see only the nodes that a run builds, or their schemas. */
export const endHooksOverBuiltNodes = (manifest: Manifest): string[] =>
  withoutLoggingPackages(manifest, "on-run-end").filter((text) => READS_RUN.test(text));

/** An end hook that came before the models could empty a source or move a watermark. */
export function canRunHooksFirst(manifest: Manifest): boolean {
  const sources = Object.values(manifest.sources ?? {}).flatMap(({ name, identifier = name }) => [
    name,
    identifier,
  ]);
  return (
    logTablesOf(withoutLoggingPackages(manifest, "on-run-end"))?.length === 0 &&
    isRepeatable(
      withoutLoggingPackages(manifest, "on-run-start"),
      new Set(sources.map((name) => name.toLowerCase())),
    )
  );
}

function rewritesAny(text: string): boolean {
  const statements = writeStatements(text);
  if (statements.some(({ effect, target }) => effect === "edits" && COMPUTED_NAME.test(target))) return true;
  const rewrites = statements.some(({ effect }) => effect === "edits" || effect === "replaces");
  return (rewrites || /\btruncate_/.test(text)) && READS_RUN.test(text);
}

/** The kind of hook, if any, with which a run that leaves nodes out could end with other tables. */
export function hookThatNeedsAll(
  manifest: Manifest,
): "end-hook" | "session-hook" | "revoking-hook" | undefined {
  if (withoutLoggingPackages(manifest, "on-run-end").some(rewritesAny)) return "end-hook";
  const isQueried = (text: string): boolean => SETS_UP_SESSION.test(text) && readsOf(text).queries;
  const startHooks = withoutLoggingPackages(manifest, "on-run-start");
  if (startHooks.some(isQueried)) return "session-hook";
  return startHooks.some((text) => REVOKES_ON_TABLES.test(text)) ? "revoking-hook" : undefined;
}
