// A folder that is to be uploaded, described before it is written, so that a plan can name it by its hash.
import { createHash } from "node:crypto";
import { copyFileSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

/** By relative path with `/`: a file to copy, or the text to write. */
export type FileSet = Map<string, { from: string } | { text: string }>;

export function fingerprint(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 12);
}

/** Depends on names, contents and whether each file is executable, and not on where or when they were made. */
export function fingerprintFiles(files: FileSet): string {
  const entries = [...files].map(([name, file]) => {
    const isExecutable = "from" in file && (statSync(file.from).mode & 0o100) !== 0;
    const content = "from" in file ? readFileSync(file.from) : file.text;
    return `${name} ${isExecutable} ${createHash("sha256").update(content).digest("hex")}`;
  });
  return fingerprint(entries.sort());
}

export function writeFiles(files: FileSet, folder: string): void {
  for (const [name, file] of files) {
    const path = join(folder, name);
    mkdirSync(dirname(path), { recursive: true });
    if ("from" in file) copyFileSync(file.from, path);
    else writeFileSync(path, file.text);
  }
}

export function under(folder: string, files: FileSet): FileSet {
  return new Map([...files].map(([name, file]) => [`${folder}/${name}`, file]));
}

export function jsonFile(value: unknown): { text: string } {
  return { text: `${JSON.stringify(value, null, 2)}\n` };
}
