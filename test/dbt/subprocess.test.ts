import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { expect, onTestFinished, test } from "vitest";
import { dbtSchema } from "../../functions/config/dbt.ts";
import { MAX_LINE_LENGTH, readLines } from "../../functions/dbt/lines.ts";
import { parseLine } from "../../functions/dbt/stream.ts";
import { dbtSubprocess } from "../../functions/dbt/subprocess.ts";

test("a stop reaches dbt as SIGINT, also behind a script that doesn't exec it", async () => {
  const dir = mkdtempSync(join(tmpdir(), "sunup-wrapper-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const program = `process.on("SIGINT", () => process.exit(2)); console.log(JSON.stringify({ info: { pid: process.pid } })); setTimeout(() => {}, 60000)`;
  writeFileSync(join(dir, "dbt"), `#!/bin/bash\n"${process.execPath}" -e '${program}'\nexit $?\n`, {
    mode: 0o755,
  });
  const dbt = dbtSubprocess(
    dbtSchema.parse({ project_dir: ".", executable: "./dbt" }),
    { run_date: "", scheduled_at: "" },
    dir,
    {},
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
