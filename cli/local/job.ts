// The job's entry on a laptop. Its arguments are its request and its setting, and its input is its handle.

import { once } from "node:events";
import { createInterface } from "node:readline";
import { runJob } from "../../functions/handlers/calls.ts";
import { messageOf } from "../../functions/lib/errors.ts";
import { redactor } from "../../functions/lib/secrets.ts";
import type { Log } from "../../functions/ports/log.ts";
import { localPlatform } from "./platform.ts";

const [request, setting] = process.argv.slice(2).map((argument) => JSON.parse(argument));
const stop = new AbortController();
for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, () => stop.abort());
// When the command that started us is killed, our input closes and our output breaks. dbt must then stop in good order.
process.stdin.on("close", () => stop.abort());
for (const output of [process.stdout, process.stderr]) output.on("error", () => stop.abort());

const [handle] = await once(createInterface(process.stdin), "line");
const log: Log = (entry) => void process.stdout.write(`${JSON.stringify(entry)}\n`);
const platform = localPlatform({ ...setting, env: process.env, log });
try {
  await runJob(platform, request, { handle, signal: stop.signal });
} catch (error) {
  log({ severity: "ERROR", message: redactor(process.env)(messageOf(error)) });
  process.exitCode = 1;
}
await platform.bus.drained();
process.stdin.destroy();
