// The compiled fingerprint, for SQL that a query shapes.
import { basename, join } from "node:path";
import type { Manifest, ManifestNode } from "../manifest.ts";
import type { CodeReader, Fingerprints } from "./code.ts";
import { digest } from "./digest.ts";

const TIME_OR_ID =
  /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|\b20\d\d[-/]?\d\d[-/]?\d\d([T _]?\d\d:?\d\d(:?\d\d)?(\.\d+)?)?/g;

/** Where Jinja reads the clock, times are left out. */
export function compiledFingerprint(sql: string, readsClock: boolean): string {
  return digest(readsClock ? sql.replace(TIME_OR_ID, "") : sql);
}

/** For those of these nodes that `manifest` holds compiled. */
export function compiledFingerprints(manifest: Manifest, code: CodeReader, ids: string[]): Fingerprints {
  return Object.fromEntries(
    ids.flatMap((id) => {
      const sql = manifest.nodes[id]?.compiled_code;
      return sql == null ? [] : [[id, compiledFingerprint(sql, code.readsOf(id).clock)]];
    }),
  );
}

/** Where dbt writes a node's SQL in its target folder. A file that defines several nodes becomes a folder. */
export function compiledFileOf(node: ManifestNode | undefined): string {
  const { package_name = "", original_file_path: file = "", path = file } = Object(node);
  return join("compiled", package_name, file, basename(path) === basename(file) ? "" : path);
}
