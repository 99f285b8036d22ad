// Compiles the programs that run on a laptop into dist/, and those that are deployed into dist/cloud/.
import { chmodSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { join } from "node:path";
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

/** A night starts several of these programs, and loading libraries file by file would be most of their cost. */
async function buildForLaptop() {
  const { inputs } = await bundle({
    entryPoints: { cli: "scripts/cli/main.ts", "local-job": "scripts/local/job.ts" },
    outdir: "dist",
    external: ["@google-cloud/*", "google-auth-library", "@duckdb/node-bindings", "chokidar"],
    minifyWhitespace: true,
    // A bundled CommonJS library still requires Node's own modules.
    banner: {
      js: 'import { createRequire as makeRequire } from "node:module"; const require = makeRequire(import.meta.url);',
    },
  });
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
