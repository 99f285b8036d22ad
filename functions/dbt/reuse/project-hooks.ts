// What a project's on-run-start and on-run-end hooks mean for reuse.
import { withMacros } from "../appends/traits.ts";
import { readsOf } from "../fingerprints/jinja-uses.ts";
import type { Manifest, ManifestNode } from "../manifest.ts";
import { hookTexts, namesWrittenBy } from "./hooks.ts";

type Moment = "on-run-start" | "on-run-end";

export const SETS_UP_SESSION = /(^|;|%\})\s*(set|use|pragma|alter\s+(session|database|role|project))\b/im;
const REWRITES_TABLE =
  /\b(delete\s+from|truncate\s|merge\s+into|update\s[^;]{1,200}?\sset\s|insert\s+(overwrite|or\s+replace)|create\s+(or\s+replace\s+)?(table|view)\s+(?!\s|if\s+not\b))/i;
/** What a procedure or function does can't be read. */
const CALLS_ROUTINE = /(^|;|%\})\s*(call\s|select\s+[\w."]+\s*\(|do\s+\$|execute\s+immediate)/im;
const UPDATES = /(?<!\b(then|do)\s+)\bupdate\s[^;]{1,200}?\sset\s/i;
const READS = String.raw`(?<!\bdelete\s+)\b(?:from|join)`;
const ADDS = String.raw`\b(?:insert\s+into|copy(?:\s+into)?)`;
const CLEARS = String.raw`\b(?:delete\s+from|truncate(?:\s+table)?|create\s+or\s+replace\s+table|drop\s+table(?:\s+if\s+exists)?)`;
const AS_VALUES = String.raw`\s*(?:\([^()]*\))?\s*values\b`;
const READS_RUN = /\{[{%][^}]*?\b(results|(database_)?schemas|selected_resources|graph)\b/;

/** The last part of each name between these two patterns, in lower case. */
const tablesAfter = (before: string, text: string, after = ""): string[] =>
  [
    ...text.matchAll(new RegExp(String.raw`${before}\s+((?:\{\{.*?\}\}|[^\s(;),{])+)${after}`, "gis")),
  ].flatMap(([, name = ""]) => name.toLowerCase().match(/\w+/g)?.at(-1) ?? []);

const sourceNames = ({ sources = {} }: Manifest): Set<string> =>
  new Set(
    Object.values(sources).flatMap(({ name, identifier = name }) => [
      name.toLowerCase(),
      identifier.toLowerCase(),
    ]),
  );

const hooksAt = (manifest: Manifest, moment: Moment): ManifestNode[] =>
  Object.values(manifest.nodes).filter(
    ({ resource_type, tags }) => resource_type === "operation" && tags?.includes(moment),
  );

export const projectHookTexts = (manifest: Manifest, moment: Moment): string[] =>
  hooksAt(manifest, moment).flatMap((node) => hookTexts(node, manifest));

/** Without what packages do, such as those that store dbt's results in tables of their own. */
function ownTexts(manifest: Manifest, moment: Moment): string[] {
  const isOwn = ({ package_name }: { package_name?: string }): boolean =>
    package_name === manifest.metadata.project_name;
  const macros = Object.fromEntries(
    Object.entries(manifest.macros ?? {}).filter(([, macro]) => isOwn(macro)),
  );
  return hooksAt(manifest, moment)
    .filter(isOwn)
    .map((node) => withMacros(node.raw_code ?? "", node, macros));
}

/** Whether they could do harm before the models are built, by emptying a source or moving a watermark, say. */
export function endHooksWrite(manifest: Manifest): boolean {
  const sources = sourceNames(manifest);
  return (
    ownTexts(manifest, "on-run-end").some(
      (text) => namesWrittenBy(text).length > 0 || REWRITES_TABLE.test(text) || CALLS_ROUTINE.test(text),
    ) ||
    projectHookTexts(manifest, "on-run-end")
      .flatMap(namesWrittenBy)
      .some((name) => sources.has(name))
  );
}

/** Whether a second run of them could double or lose rows. A second row in a log is no harm. */
export function startHooksRunOnce(manifest: Manifest): boolean {
  const text = ownTexts(manifest, "on-run-start").join(";");
  if (CALLS_ROUTINE.test(text) || UPDATES.test(text)) return true;
  const cleared = new Set(tablesAfter(CLEARS, text));
  // Rows that are moved out of an inbox come once. They are lost if their new table is cleared too.
  if (tablesAfter(READS, text).some((name) => cleared.has(name))) return cleared.size > 1;
  const sources = sourceNames(manifest);
  const logs = new Set(tablesAfter(ADDS, text, AS_VALUES).filter((name) => !sources.has(name)));
  return tablesAfter(ADDS, text).some((name) => !cleared.has(name) && !logs.has(name));
}

/** The kind of hook, if any, with which a run that leaves nodes out could end with other tables. */
export function hookThatNeedsAll(manifest: Manifest): "end-hook" | "session-hook" | undefined {
  if (ownTexts(manifest, "on-run-end").some((text) => REWRITES_TABLE.test(text) && READS_RUN.test(text)))
    return "end-hook";
  const isQueried = (text: string): boolean => SETS_UP_SESSION.test(text) && readsOf(text).queries;
  return ownTexts(manifest, "on-run-start").some(isQueried) ? "session-hook" : undefined;
}
