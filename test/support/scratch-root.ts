import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

// One temp folder for the whole suite. It also takes what no test can remove: the scratch folders of a job
// that was killed on purpose, and the last writes of an execution that outlived its test.
export default function scratchRoot() {
  const root = mkdtempSync(join(tmpdir(), "sunup-tests-"));
  process.env.TMPDIR = root;
  return () => rmSync(root, { recursive: true, force: true, maxRetries: 3 });
}
