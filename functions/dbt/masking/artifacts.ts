// dbt's files without their secrets, in a form that sunup can read back as dbt wrote it.
import { existsSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { maskFields } from "../../lib/mask-fields.ts";
import { holdsSecret, type Redact, replaceLabels } from "../../lib/secrets.ts";
import type { Store } from "../../ports/store.ts";

export function maskedArtifact(text: string, redact: Redact): string {
  // The docs page is a program, and a secret such as "password" may be a name in it.
  if (text.startsWith("<")) return replaceLabels(redact.labelled?.(text) ?? text, "_____");
  try {
    return JSON.stringify(maskFields(JSON.parse(text), redact.labelled ?? redact));
  } catch {
    // A killed dbt cut it off.
    return redact(text);
  }
}

/** Downloads a JSON artifact with its secrets back in place. It is for sunup and dbt to read, and never to show. */
export async function downloadUnmasked(
  { store, redact }: { store: Store; redact?: Redact },
  key: string,
  path: string,
): Promise<boolean> {
  if (!(await store.download(key, path))) return false;
  if (redact?.restoreJson) await writeFile(path, redact.restoreJson(await readFile(path, "utf8")));
  return true;
}

/** Masks the messages in the results that dbt has just written, since they go on into the run's state. */
export async function maskResultMessages(targetPath: string, redact: Redact): Promise<void> {
  for (const path of ["run_results.json", "sources.json"].map((name) => join(targetPath, name))) {
    if (!existsSync(path) || !(await holdsSecret(path, redact))) continue;
    const text = await readFile(path, "utf8");
    await writeFile(
      path,
      text.replace(/("(?:message|error)": ?)("[^"\\]*(?:\\.[^"\\]*)*")/g, (_, key, message) =>
        key.concat(JSON.stringify(redact(JSON.parse(message)))),
      ),
    );
  }
}
