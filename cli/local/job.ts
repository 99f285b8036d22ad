// The job's entry on a laptop. Its first request is its argument, and any later ones are lines of its input.
import { createInterface } from "node:readline";
import { runJob } from "../../functions/handlers/calls.ts";
import { messageOf } from "../../functions/lib/errors.ts";
import type { Log } from "../../functions/ports/log.ts";
import { handleOf, READY_FOR_NEXT } from "./job-host.ts";
import { localPlatform } from "./platform.ts";

/** Waking the command for each of dbt's lines would cost more than printing it. */
const GATHER_MS = 500;

const [first, setting] = process.argv.slice(2).map((argument) => JSON.parse(argument));
const stop = new AbortController();
for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, () => stop.abort());
// When the command that started us is killed, our input closes and our output breaks. dbt must then stop in good order.
const input = createInterface({ input: process.stdin, signal: stop.signal });
const laterRequests = input[Symbol.asyncIterator]();
process.stdin.on("close", () => stop.abort());
for (const output of [process.stdout, process.stderr]) output.on("error", () => stop.abort());

let gathered = "";
let gathering: NodeJS.Timeout | undefined;

function flush(): void {
  process.stdout.write(gathered);
  clearTimeout(gathering);
  [gathered, gathering] = ["", undefined];
}

// A crash must not take with it the lines that would explain it.
process.on("exit", flush);

const log: Log = (entry) => {
  gathered += `${JSON.stringify(entry)}\n`;
  gathering ??= setTimeout(flush, GATHER_MS);
};

async function takeJobs(): Promise<void> {
  const platform = localPlatform({ ...setting, env: process.env, log });
  for (let request = first, jobNumber = 1; request; jobNumber++) {
    try {
      await runJob(platform, request, { handle: handleOf(process.pid, jobNumber), signal: stop.signal });
    } catch (error) {
      log({ severity: "ERROR", message: messageOf(error) });
      process.exitCode = 1;
    }
    await platform.bus.drained();
    // A task can leave a workflow running here, and has ended only when this process has.
    if (process.exitCode || stop.signal.aborted || "task" in request) break;
    gathered += `${READY_FOR_NEXT}\n`;
    flush();
    request = JSON.parse((await laterRequests.next()).value ?? "null");
  }
  process.stdin.destroy();
}

void takeJobs();
