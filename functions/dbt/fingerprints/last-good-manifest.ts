// The manifest that users defer to and compare with: each node as it was when it was last built.
import { reach } from "../graph.ts";
import type { Manifest, ManifestNode } from "../manifest.ts";

type IdsByNode = Record<string, string[]>;

const SECTIONS = ["nodes", "unit_tests", "functions"] as const;

/** Changes `manifest`: an unbuilt node gets its entry in `earlier`, and is left out if it has none. */
export function restoreUnbuilt(
  manifest: Manifest,
  earlier: Manifest | undefined,
  unbuilt: string[],
): Manifest {
  const isEphemeral = (id: string): boolean => manifest.nodes[id]?.config?.materialized === "ephemeral";
  // An edit of an ephemeral model must go on showing while a model that holds its SQL is unbuilt.
  const ids = reach(unbuilt, (id) =>
    (manifest.nodes[id]?.depends_on?.nodes ?? []).filter(
      (parent) => isEphemeral(parent) && earlier?.nodes[parent],
    ),
  );
  const restored: ManifestNode[] = [];
  const removed = new Set<string>();
  for (const name of SECTIONS) {
    const section = manifest[name] ?? {};
    for (const id of [...ids].filter((id) => section[id])) {
      const before = earlier?.[name]?.[id];
      if (before) {
        section[id] = before;
        restored.push(before);
      } else {
        delete section[id];
        removed.add(id);
      }
    }
  }

  // So must an edit of a macro that an unbuilt node calls.
  const macrosOf = (node: unknown): string[] => Object(Object(node).depends_on).macros ?? [];
  for (const id of reach(restored.flatMap(macrosOf), (macro) => macrosOf(earlier?.macros?.[macro]))) {
    const before = earlier?.macros?.[id];
    if (before && manifest.macros) manifest.macros[id] = before;
  }

  const { parent_map, child_map }: Record<string, IdsByNode | undefined> = Object(manifest);
  for (const edges of [parent_map ?? {}, child_map ?? {}]) {
    for (const [id, others] of Object.entries(edges)) {
      if (removed.has(id)) delete edges[id];
      else edges[id] = others.filter((other) => !removed.has(other));
    }
  }
  return manifest;
}
