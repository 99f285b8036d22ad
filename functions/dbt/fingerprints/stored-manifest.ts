// An older sunup kept no fingerprints, only manifests in which secrets are masked. This makes one comparable.
import type { Manifest } from "../manifest.ts";
import { isMapping } from "../profile.ts";
import { isBuiltIn } from "./jinja-uses.ts";

const MASK = "*****";

/** Whether masking could have made `stored` of `current`. */
function couldBeMasked(stored: string, current: string): boolean {
  const [first = "", ...rest] = stored.split(MASK);
  const last = rest.pop();
  if (last === undefined || !current.startsWith(first)) return false;
  let end = first.length;
  for (const part of rest) {
    const start = current.indexOf(part, end + 1);
    if (start < 0) return false;
    end = start + part.length;
  }
  return current.endsWith(last) && current.length - last.length > end;
}

/** `stored`, with each masked text replaced by the one at the same place in `current`, if the rest of it agrees. */
export function unmasked<T>(stored: T, current: unknown): T {
  if (typeof stored === "string")
    return typeof current === "string" && couldBeMasked(stored, current) ? (current as T) : stored;
  const other = Object(current);
  if (Array.isArray(stored)) return stored.map((item, index) => unmasked(item, other[index])) as T;
  if (!isMapping(stored)) return stored;
  const entries = Object.entries(stored).map(([key, value]) => {
    const real = (key.includes(MASK) && Object.keys(other).find((name) => couldBeMasked(key, name))) || key;
    return [real, unmasked(value, other[real])];
  });
  return Object.fromEntries(entries);
}

/** It takes today's version of dbt, since upgrading sunup's image must not repeat what had succeeded. */
export function comparableManifest(stored: Manifest, current: Manifest): Manifest {
  const manifest = unmasked(stored, current);
  const macrosOf = ({ macros = {} }: Manifest, builtIn: boolean): [string, object][] =>
    Object.entries(macros).filter(([, macro]) => isBuiltIn(current, macro.package_name) === builtIn);
  for (const [id, node] of Object.entries(manifest.nodes)) {
    if (node.resource_type !== "seed") continue;
    const [then, now] = [Object(node), Object(current.nodes[id])];
    // Today's file stands for the one that was loaded only where dbt's checksum says so.
    const isSame = then.checksum?.name !== "path" && then.checksum?.checksum === now.checksum?.checksum;
    Object.assign(node, isSame ? { root_path: now.root_path } : { original_file_path: "" });
  }
  return {
    ...manifest,
    metadata: current.metadata,
    macros: Object.fromEntries([...macrosOf(manifest, false), ...macrosOf(current, true)]),
  };
}
