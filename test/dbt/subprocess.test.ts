import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { expect, onTestFinished, test } from "vitest";
import { dbtSchema } from "../../functions/config/dbt.ts";
import { MAX_LINE_LENGTH, readLines } from "../../functions/dbt/process/lines.ts";
import { dbtSubprocess } from "../../functions/dbt/process/subprocess.ts";
import { parseLine } from "../../functions/dbt/stream.ts";
import { workspaceOf } from "../../functions/dbt/workspace.ts";

test("a stop reaches dbt as SIGINT, also behind a script that doesn't exec it", async () => {
  const dir = mkdtempSync(join(tmpdir(), "sunup-wrapper-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const program = `process.on("SIGINT", () => process.exit(2)); console.log(JSON.stringify({ info: { pid: process.pid } })); setTimeout(() => {}, 60000)`;
  writeFileSync(join(dir, "dbt"), `#!/bin/bash\n"${process.execPath}" -e '${program}'\nexit $?\n`, {
    mode: 0o755,
  });
  const dbt = dbtSubprocess(
    workspaceOf(
      dbtSchema.parse({ project_dir: ".", executable: "./dbt" }),
      { run_date: "", scheduled_at: "" },
      { configDir: dir, env: {} },
    ),
  );
  const stop = new AbortController();
  expect(
    await dbt.run({ kind: "parse" }, { targetPath: dir, signal: stop.signal, onLine: () => stop.abort() }),
  ).toEqual({ code: 2, signal: null });
});

test("blank, cut-off, overlong and non-JSON lines break nothing", async () => {
  const whole = '{"info":{"name":"Note","level":"info","msg":"é"},"data":null}';
  const bytes = Buffer.from(
    `\n${whole}\nplain\n{"info":7}\n${"x".repeat(MAX_LINE_LENGTH + 9)}\n${whole.slice(0, 20)}`,
  );
  const insideTheAccent = bytes.indexOf("é") + 1;
  const events = [];
  await readLines(
    Readable.from([bytes.subarray(0, insideTheAccent), bytes.subarray(insideTheAccent)], {
      objectMode: false,
    }),
    (line) => void events.push(parseLine(line)),
  );
  expect(events.map((event) => event && [event.name, event.message.length])).toEqual([
    undefined,
    ["Note", 1],
    ["", 5],
    ["", 10],
    ["", MAX_LINE_LENGTH],
    ["", 20],
  ]);
});

test.each([
  ["./absent", {}],
  ["/bin/sh", { BROKEN: "\0" }],
])("a dbt that can't start is named: %s", async (executable, env) => {
  const settings = dbtSchema.parse({ project_dir: ".", executable });
  const dbt = dbtSubprocess(
    workspaceOf(settings, { run_date: "", scheduled_at: "" }, { configDir: tmpdir(), env }),
  );
  const io = { targetPath: tmpdir(), signal: new AbortController().signal, onLine: () => undefined };
  await expect(dbt.run({ kind: "custom", args: ["run"] }, io)).rejects.toThrow(
    /^Can't start dbt .*(ENOENT|null bytes)/,
  );
});

/** What a Python program prints when sunup starts it as dbt. */
async function asDbt(command, program, PYTHONPATH?) {
  const dir = mkdtempSync(join(tmpdir(), "sunup-python-"));
  mkdirSync(join(dir, "own"));
  writeFileSync(join(dir, "own/sitecustomize.py"), "import sys; sys.customized = 'own'");
  writeFileSync(join(dir, "dbt"), `#!/usr/bin/env python3\n${program}\n`, { mode: 0o755 });
  const settings = dbtSchema.parse({ project_dir: ".", executable: "./dbt" });
  const env = { PATH: process.env.PATH, PYTHONPATH };
  const lines = [];
  await dbtSubprocess(workspaceOf(settings, { run_date: "", scheduled_at: "" }, { configDir: dir, env })).run(
    command,
    {
      targetPath: join(dir, "target"),
      signal: new AbortController().signal,
      onLine: (line) => void lines.push(line),
    },
  );
  return lines;
}

test.each([
  [{ kind: "parse" }, "own", "True own 0"],
  [{ kind: "build", stateDir: "state" }, undefined, "True None 0"],
  [{ kind: "custom", args: ["run"] }, "own", "False own 0"],
])(
  "dbt collects less garbage unless the command is the user's, whose sitecustomize still runs: %j",
  async (command, path, said) => {
    const program = `import gc, sys
print(gc.get_threshold()[0] > 10000, getattr(sys, "customized", None), sum(entry.endswith("target/python") for entry in sys.path))`;
    expect(await asDbt(command, program, path)).toEqual([said]);
  },
);

test.each(["build", "retry"])("the garbage that a Python model leaves in a %s is finalized", async (kind) => {
  const program = `class Connection:
    def __del__(self): print("closed")
left = Connection()
left.cycle = left
del left`;
  expect(await asDbt({ kind, stateDir: "state" }, program)).toEqual(["closed"]);
});
