// Compiles the programs that run on a laptop into dist/, and those that are deployed into dist/cloud/.
import { chmodSync, copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { basename, join } from "node:path";
import { build } from "esbuild";
import { cloudPackage } from "./cloud-package.mjs";

const root = join(import.meta.dirname, "..");

/** @param {import("esbuild").BuildOptions} options @returns {Promise<import("esbuild").Metafile>} */
async function bundle(options) {
  const { metafile } = await build({
    absWorkingDir: root,
    bundle: true,
    platform: "node",
    target: "node20",
    format: "esm",
    logLevel: "warning",
    ...options,
    metafile: true,
  });
  return metafile;
}

/** @param {string} path such as `@scope/name/file.js` @returns {string} */
const packageNameOf = (path) => path.split("/", path.startsWith("@") ? 2 : 1).join("/");

/** Loading libraries file by file would be most of a program's cost. Each is CommonJS, whose bytecode V8 can keep. */
async function buildForLaptop() {
  const { inputs, outputs } = await bundle({
    entryPoints: { cli: "cli/main.ts", "local-job": "cli/local/job.ts" },
    outdir: "dist",
    entryNames: "[name].[hash]",
    outExtension: { ".js": ".cjs" },
    format: "cjs",
    banner: { js: '"use strict";' },
    define: { "import.meta.dirname": "__dirname" },
    supported: { "dynamic-import": false },
    external: ["@google-cloud/*", "google-auth-library", "@duckdb/node-bindings", "chokidar"],
    minifyWhitespace: true,
  });
  for (const file of Object.keys(outputs).map((path) => basename(path))) {
    const [name] = file.split(".");
    await bundle({
      entryPoints: ["cli/local/launch.ts"],
      outfile: `dist/${name}.js`,
      define: { BUNDLE: JSON.stringify(file), IS_JOB: String(name === "local-job") },
    });
  }
  chmodSync(join(root, "dist/cli.js"), 0o755);
  writeFileSync(join(root, "dist/LICENSES.txt"), licencesOf(Object.keys(inputs)));
}

/** @param {string[]} bundledFiles @returns {string} */
function licencesOf(bundledFiles) {
  const folders = new Set(
    bundledFiles.flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []),
  );
  const notices = [...folders].sort().map((folder) => {
    /** @param {string} name */
    const read = (name) => readFileSync(join(root, folder, name), "utf8");
    const { name, version, license } = JSON.parse(read("package.json"));
    const texts = readdirSync(join(root, folder)).filter((file) => /^licen[cs]e/i.test(file));
    return [`${name} ${version} (${license})`, ...texts.map(read)].join("\n\n");
  });
  return ["The programs in this folder contain these libraries.", ...notices].join("\n\n----\n\n");
}

async function buildForCloud() {
  const { outputs } = await bundle({
    entryPoints: ["functions/index.ts", "functions/job.ts", "functions/site.ts"],
    outdir: "dist/cloud",
    packages: "external",
    splitting: true,
  });
  const imported = Object.values(outputs)
    .flatMap(({ imports }) => imports)
    .filter(({ external, path }) => external && !isBuiltin(path))
    .map(({ path }) => packageNameOf(path));
  const lock = JSON.parse(readFileSync(join(root, "package-lock.json"), "utf8"));
  // One file under another name, since npm leaves every package-lock.json out of a tarball.
  writeFileSync(join(root, "dist/cloud-package.json"), JSON.stringify(cloudPackage(lock, imported)));
}

rmSync(join(root, "dist"), { recursive: true, force: true });
await Promise.all([buildForLaptop(), buildForCloud()]);
for (const folder of ["dist", "dist/cloud"])
  copyFileSync(join(root, "functions/site/assets/page-script.js"), join(root, folder, "page-script.js"));
