// The one source folder that every function is deployed from. It needs only sunup's prebuilt dist/.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { UsageError } from "../../functions/lib/errors.ts";
import { packageFile } from "../local/package-files.ts";
import { type FileSet, fingerprintFiles, jsonFile, writeFiles } from "./file-set.ts";

export function functionFiles(): FileSet {
  const dist = packageFile("dist");
  const listing = join(dist, "cloud-package.json");
  if (!existsSync(listing))
    throw new UsageError(`There is no ${listing}. Run \`npm run build\` in sunup's folder.`);
  const { manifest, lock } = JSON.parse(readFileSync(listing, "utf8"));
  const files: FileSet = new Map([
    ["package.json", jsonFile(manifest)],
    ["package-lock.json", jsonFile(lock)],
    // Without one, gcloud makes up its own list of what not to upload.
    [".gcloudignore", { text: "" }],
  ]);
  for (const name of readdirSync(join(dist, "cloud")))
    files.set(`dist/${name}`, { from: join(dist, "cloud", name) });
  return files;
}

/** Writes the source into a folder, and returns its fingerprint. */
export function stageFunctions(folder: string): string {
  const files = functionFiles();
  writeFiles(files, folder);
  return fingerprintFiles(files);
}
