#!/usr/bin/env node
// Starts one of the laptop's bundled programs. In a night they mostly wait for dbt, and V8's usual ways of
// getting fast would cost more CPU time than all their work.
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { setFlagsFromString } from "node:v8";
import { Script } from "node:vm";

/** The build fills these in. The bundle is named by its content, so no other code can meet its bytecode. */
declare const BUNDLE: string;
declare const IS_JOB: boolean;

const V8_FLAGS = [
  "--no-opt",
  "--no-flush-bytecode",
  "--no-parallel-scavenge",
  "--gc-memory-reducer-start-delay-ms=2000000000",
  // Collecting seldom and in one go would cost a job too much memory when dbt is loud.
  ...(IS_JOB ? [] : ["--semi-space-growth-factor=16", "--no-incremental-marking"]),
];

const bundle = join(import.meta.dirname, BUNDLE);
const require = createRequire(bundle);

/** Keeps the bytecode beside the bundle, as Python does. V8 itself refuses that of another Node. */
function runFromBytecode(): void {
  const cache = `${bundle}.bytecode`;
  const script = new Script(`(function (require, __dirname) {${readFileSync(bundle, "utf8")}\n})`, {
    filename: bundle,
    cachedData: ifAllowed(() => readFileSync(cache)),
  });
  // At the exit, it holds every function that a night calls.
  if (script.cachedDataRejected !== false) process.on("exit", () => ifAllowed(() => keep(cache, script)));
  script.runInThisContext()(require, import.meta.dirname);
}

function keep(cache: string, script: Script): void {
  writeFileSync(`${cache}.${process.pid}`, script.createCachedData());
  renameSync(`${cache}.${process.pid}`, cache);
}

/** An install that is read-only, or another user's, just compiles each time. */
function ifAllowed<T>(useCache: () => T): T | undefined {
  try {
    return useCache();
  } catch {
    return undefined;
  }
}

if (IS_JOB || process.argv[2] === "run") {
  setFlagsFromString(V8_FLAGS.join(" "));
  runFromBytecode();
} else require(bundle);
