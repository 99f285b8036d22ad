// Installs what a fresh clone lacks, then builds. Plain JavaScript, because it runs before anything is installed.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const root = join(import.meta.dirname, "..");

/** @param {string} command @param {string[]} args */
function run(command, args) {
  execFileSync(command, args, { cwd: root, stdio: ["ignore", process.stderr, process.stderr] });
}

/**
 * Runs `install` unless `folder` was last installed from this very `pinFile`.
 * @param {string} folder @param {string} pinFile @param {() => void} install
 */
function installOnce(folder, pinFile, install) {
  const stamp = join(root, folder, ".installed-from");
  const pins = readFileSync(join(root, pinFile), "utf8");
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === pins) return;
  console.error(`Installing ${pinFile} into ${folder}`);
  install();
  writeFileSync(stamp, pins);
}

installOnce("node_modules", "package-lock.json", () =>
  run("npm", ["ci", "--include=dev", "--ignore-scripts"]),
);
installOnce(".venv", "requirements.txt", () => {
  run("python3", ["-m", "venv", ".venv"]);
  run(".venv/bin/python", ["-m", "pip", "install", "--quiet", "--requirement", "requirements.txt"]);
});
run(process.execPath, ["scripts/build.mjs"]);
