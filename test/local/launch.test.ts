// On a copy of the built command, since other tests run the one in dist/ meanwhile.
import { spawnSync } from "node:child_process";
import {
  cpSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { packageFile } from "../../cli/local/package-files.ts";

function install() {
  const dir = mkdtempSync(join(tmpdir(), "sunup-launch-"));
  const bundle = readdirSync(packageFile("dist")).find((name) => /^cli\..*\.cjs$/.test(name));
  for (const path of ["package.json", "workflow.yaml", "dist/cli.js", `dist/${bundle}`])
    cpSync(packageFile(path), join(dir, path));
  symlinkSync(packageFile("node_modules"), join(dir, "node_modules"));
  const expectToRun = () =>
    expect(
      spawnSync(process.execPath, [join(dir, "dist/cli.js"), "run", "--help"], { encoding: "utf8" }),
    ).toMatchObject({
      status: 0,
      stdout: expect.stringContaining("Usage: sunup run"),
      stderr: "",
    });
  return { bytecode: join(dir, `dist/${bundle}.bytecode`), expectToRun };
}

test("bytecode is kept once, and made again when it is cut off", () => {
  const { bytecode, expectToRun } = install();
  expectToRun();
  const kept = statSync(bytecode);
  expectToRun();
  expect(statSync(bytecode).ino).toBe(kept.ino);

  writeFileSync(bytecode, readFileSync(bytecode).subarray(0, 1000));
  expectToRun();
  expect(statSync(bytecode).size).toBeGreaterThan(kept.size / 2);
});

test("the command runs where bytecode can be neither read nor kept", () => {
  const { bytecode, expectToRun } = install();
  mkdirSync(bytecode);
  expectToRun();
});
