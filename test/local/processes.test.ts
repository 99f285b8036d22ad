import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { identityOf, livenessOf } from "../../cli/local/processes.ts";
import { readProcessTable } from "../../functions/lib/process-table.ts";

function start(script = "exec sleep 60") {
  const child = spawn("/bin/sh", ["-c", script], { detached: true });
  onTestFinished(() => {
    vi.unstubAllEnvs();
    child.kill("SIGKILL");
  });
  return child;
}

test("a process runs until it ends, in any time zone and language", async () => {
  const child = start();
  const identity = identityOf(child.pid);
  vi.stubEnv("TZ", "Asia/Tokyo");
  vi.stubEnv("LC_ALL", "de_DE.UTF-8");
  expect([livenessOf(identity), identityOf(child.pid).split("-t")[1]]).toEqual([
    "running",
    identity.split("-t")[1],
  ]);
  child.kill();
  await once(child, "exit");
  expect(livenessOf(identity)).toBe("ended");
});

test("a reused pid is another process, but a clock that was set doesn't make one", () => {
  const [pid, sinceBoot, unixTime] = identityOf(start().pid).split("-");
  const other = Number(sinceBoot) + 6000;
  expect(livenessOf(`${pid}-${other}-t1000`, { wholeGroup: true })).toBe("ended");
  expect(livenessOf(`${pid}-${sinceBoot}-t1000`)).toBe("running");
  expect(livenessOf(`${pid}-${other}-${unixTime}`)).toBe("running");
});

test("a zombie has ended", async () => {
  const pid = Number((await once(start("sleep 0.2 & echo $!; exec sleep 60").stdout, "data"))[0]);
  const identity = identityOf(pid);
  await expect
    .poll(() => readProcessTable().find((row) => row.pid === pid)?.isZombie, { timeout: 10_000 })
    .toBe(true);
  expect(livenessOf(identity)).toBe("ended");
});

// Only Linux has the start time that those handles hold.
test.runIf(process.platform === "linux")(
  "the handles of version 0.1.0 are judged by their start time",
  () => {
    const { pid } = start();
    const ticks = Number(readFileSync(`/proc/${pid}/stat`, "utf8").split(" ")[21]);
    const handles = [`${pid}-${ticks}-2`, `${pid}-${ticks + 6000}-2`, `${pid}-0-2`, "99999999-0-2"];
    expect(handles.map((handle) => livenessOf(handle))).toEqual(["running", "ended", "unknown", "ended"]);
  },
);

test.each(["exit 1", "echo something else"])("a ps that does `%s` ends no process", (script) => {
  const { pid } = start();
  const identity = identityOf(pid);
  const bin = mkdtempSync(join(tmpdir(), "sunup-ps-"));
  onTestFinished(() => rmSync(bin, { recursive: true }));
  writeFileSync(join(bin, "ps"), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  vi.stubEnv("PATH", bin);
  expect(livenessOf(identity)).toBe("unknown");
  expect(() => identityOf(pid)).toThrow("sunup needs the program `ps`");
});
