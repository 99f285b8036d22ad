// dbt resolves a foreign key's ref() only when it compiles the model, and dbt-metabase takes one that is
// unresolved for a table of that name in the model's own schema.
import { type DocsManifest, type DocsRelation, type TableMatch, tableLabel } from "./docs-manifest.ts";

const CALL = /^\s*(?:\{\{\s*)?(ref|source)\s*\((.*)\)/s;
const VERSION = /,\s*v(?:ersion)?\s*=\s*["']?([\w.]+)["']?/;

function targetOf(
  to: string,
  from: DocsRelation,
  named: Map<string, DocsRelation[]>,
): DocsRelation | undefined {
  const [, kind, args = ""] = CALL.exec(to) ?? [];
  const version = VERSION.exec(args)?.[1];
  const [name = "", owner] = [...args.replace(VERSION, "").matchAll(/["']([^"']+)["']/g)]
    .map(([, word]) => word)
    .reverse();
  const found = (named.get(name) ?? []).filter((each) =>
    kind === "source"
      ? each.source_name === owner
      : each.resource_type !== "source" &&
        (!owner || each.package_name === owner) &&
        String(each.version ?? "") === String(version ?? each.latest_version ?? ""),
  );
  return found.length === 1 ? found[0] : found.find((each) => each.package_name === from.package_name);
}

/** Writes each key's target as schema.table, and says which keys can't be linked. Changes `manifest`. */
export function resolveForeignKeys(manifest: DocsManifest, matches: TableMatch[]): string[] {
  const named = new Map<string, DocsRelation[]>();
  for (const each of [...Object.values(manifest.nodes), ...Object.values(manifest.sources)]) {
    if (["model", "seed", "snapshot", "source"].includes(each.resource_type))
      named.set(each.name, [...(named.get(each.name) ?? []), each]);
  }
  const problems: string[] = [];
  for (const { label, relation } of matches.filter(({ table }) => table)) {
    const columns = relation.columns ?? {};
    // dbt-metabase reads only the constraints of a column.
    for (const key of relation.constraints ?? []) {
      if (key.type !== "foreign_key") continue;
      const column = key.columns?.length === 1 ? columns[key.columns[0] ?? ""] : undefined;
      if (column) column.constraints = [{ ...key }, ...(column.constraints ?? [])];
      else
        problems.push(
          `The foreign key of ${label} on ${key.columns?.join(", ")} is not on one documented column`,
        );
    }
    for (const column of Object.values(columns)) {
      column.constraints = (column.constraints ?? []).flatMap((key) => {
        if (key.type !== "foreign_key" || !key.to) return [key];
        const isCall = CALL.test(key.to);
        const target = isCall ? targetOf(key.to, relation, named) : undefined;
        const database = isCall ? target?.database : key.to.split(".").at(-3)?.replace(/["`]/g, "");
        const isElsewhere = database && database.toUpperCase() !== relation.database?.toUpperCase();
        if (!isElsewhere && (target || !isCall))
          return [{ ...key, to: target ? tableLabel(target) : key.to }];
        const reason = isElsewhere
          ? `is in another database, ${database}`
          : "is not one table of the project";
        problems.push(`The target of ${label}.${column.name}, ${key.to}, ${reason}`);
        return [];
      });
    }
  }
  return problems;
}
