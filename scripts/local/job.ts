// The job's entry on a laptop. It differs from functions/job.ts only in its adapters.
import { messageOf } from "../../functions/errors.ts";
import { jsonLinesLog, type Log } from "../../functions/ports/log.ts";
import { runJob } from "../../functions/steps/calls.ts";
import { localPlatform } from "./platform.ts";
import { identityOf } from "./processes.ts";

const [request, setting] = process.argv.slice(2).map((argument) => JSON.parse(argument));
const stop = new AbortController();
for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, () => stop.abort());
// When the command that started us is killed, our input closes and our output breaks. dbt must then stop in good order.
process.stdin.on("close", () => stop.abort()).resume();
for (const output of [process.stdout, process.stderr]) output.on("error", () => stop.abort());

// Lines that come together leave together, so that the command wakes once for them.
const log: Log = (entry) => {
  process.stdout.cork();
  jsonLinesLog(entry);
  setImmediate(() => process.stdout.uncork());
};

const platform = localPlatform({ ...setting, env: process.env, log });
try {
  await runJob(platform, request, { handle: identityOf(process.pid), signal: stop.signal });
} catch (error) {
  jsonLinesLog({ severity: "ERROR", message: messageOf(error) });
  process.exitCode = 1;
}
await platform.bus.drained();
process.stdin.destroy();
