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
const READS_TABLE = /(?<!\bdelete\s+)\b(?:from|join)\s+((?:\{\{.*?\}\}|[^\s(;),])+)/gis;
const READS_RUN = /\{[{%][^}]*?\b(results|(database_)?schemas|selected_resources|graph)\b/;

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
  const sources = new Set(
    Object.values(manifest.sources ?? {}).flatMap(({ name, identifier = name }) => [
      name.toLowerCase(),
      identifier.toLowerCase(),
    ]),
  );
  return (
    ownTexts(manifest, "on-run-end").some(
      (text) => namesWrittenBy(text).length > 0 || REWRITES_TABLE.test(text) || CALLS_ROUTINE.test(text),
    ) ||
    projectHookTexts(manifest, "on-run-end")
      .flatMap(namesWrittenBy)
      .some((name) => sources.has(name))
  );
}

/** Whether they replace one table from another that they then clear, so that a second run would lose those rows. */
export function startHooksMoveBatch(manifest: Manifest): boolean {
  const text = ownTexts(manifest, "on-run-start").join(";");
  const rewritten = new Set(
    text
      .split(/;|\bendcall\b|\brun_query\b/)
      .filter((statement) => REWRITES_TABLE.test(statement))
      .flatMap(namesWrittenBy),
  );
  const read = [...text.matchAll(READS_TABLE)].map(([, target = ""]) =>
    target.toLowerCase().match(/\w+/g)?.at(-1),
  );
  return rewritten.size > 1 && read.some((name) => name !== undefined && rewritten.has(name));
}

/** The kind of hook, if any, with which a run that leaves nodes out could end with other tables. */
export function hookThatNeedsAll(manifest: Manifest): "end-hook" | "session-hook" | undefined {
  if (ownTexts(manifest, "on-run-end").some((text) => REWRITES_TABLE.test(text) && READS_RUN.test(text)))
    return "end-hook";
  const isQueried = (text: string): boolean => SETS_UP_SESSION.test(text) && readsOf(text).queries;
  return ownTexts(manifest, "on-run-start").some(isQueried) ? "session-hook" : undefined;
}
