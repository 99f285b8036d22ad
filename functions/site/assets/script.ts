import { readFileSync } from "node:fs";
import { join } from "node:path";

// scripts/build.mjs copies the file beside each bundle, so this path holds there too.
export const SCRIPT = readFileSync(join(import.meta.dirname, "page-script.js"), "utf8");
