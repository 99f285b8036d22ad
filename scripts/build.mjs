// Compiles the programs that run on a laptop into dist/, and those that are deployed into dist/cloud/.
import { chmodSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { join } from "node:path";
import { build } from "esbuild";
import { cloudPackage } from "./cloud-package.mjs";

const root = join(import.meta.dirname, "..");

/**
 * Returns the names of the packages that the output imports.
 * @param {string} outdir @param {Record<string, string>} entryPoints @returns {Promise<string[]>}
 */
async function bundle(outdir, entryPoints) {
  const { metafile } = await build({
    absWorkingDir: root,
    entryPoints,
    outdir,
    bundle: true,
    splitting: true,
    packages: "external",
    platform: "node",
    target: "node20",
    format: "esm",
    metafile: true,
    logLevel: "warning",
  });
  return Object.values(metafile.outputs)
    .flatMap(({ imports }) => imports)
    .filter(({ external, path }) => external && !isBuiltin(path))
    .map(({ path }) => path.split("/", path.startsWith("@") ? 2 : 1).join("/"));
}

rmSync(join(root, "dist"), { recursive: true, force: true });
mkdirSync(join(root, "dist/cloud"), { recursive: true });
await bundle("dist", { cli: "scripts/cli/main.ts", "local-job": "scripts/local/job.ts" });
chmodSync(join(root, "dist/cli.js"), 0o755);

const deployed = ["index", "job", "site"].map((name) => [name, `functions/${name}.ts`]);
const imported = await bundle(
  "dist/cloud",
  Object.fromEntries(deployed.filter(([, file]) => existsSync(join(root, `${file}`)))),
);
const lock = JSON.parse(readFileSync(join(root, "package-lock.json"), "utf8"));
// One file under another name, since npm leaves every package-lock.json out of a tarball.
writeFileSync(join(root, "dist/cloud-package.json"), JSON.stringify(cloudPackage(lock, imported)));
