// A program's output, line by line. Waking for each line as it is printed would cost far more than reading it.
import { type ChildProcessByStdio, type SpawnOptions, spawn } from "node:child_process";
import { getDefaultHighWaterMark, type Readable, setDefaultHighWaterMark } from "node:stream";
import { systemClock } from "../ports/clock.ts";
import type { DbtIo } from "../ports/dbt.ts";

export const MAX_LINE_LENGTH = 4 * 2 ** 20;
const GATHER_MS = 50;
/** With this much the pipe is close to full, and resting would hold the program up. */
const BUSY = { lines: 60, length: 56_000, forMs: 200 };

/** Starts a program whose output is not read ahead, so that it gathers in the pipe while `readLines` rests. */
export function spawnForLines(
  program: string,
  args: string[],
  options: Omit<SpawnOptions, "stdio">,
): ChildProcessByStdio<null, Readable, Readable> {
  // The default is the only way to set it for a child's pipes.
  const usual = getDefaultHighWaterMark(false);
  setDefaultHighWaterMark(false, 1);
  try {
    return spawn(program, args, { ...options, stdio: ["ignore", "pipe", "pipe"] });
  } finally {
    setDefaultHighWaterMark(false, usual);
  }
}

/** Unlike readline, this keeps memory bounded: it waits for the reader, and cuts a line at the limit. */
export async function readLines(stream: Readable, onLine: DbtIo["onLine"]): Promise<void> {
  let pending = "";
  let busyUntilMs = 0;
  for await (const chunk of stream.setEncoding("utf8") as AsyncIterable<string>) {
    const pieces = chunk.split("\n");
    for (const [index, piece] of pieces.entries()) {
      if (index > 0) {
        const catchingUp = onLine(pending);
        if (catchingUp) await catchingUp;
        pending = "";
      }
      pending += piece.slice(0, MAX_LINE_LENGTH - pending.length);
    }
    if (pieces.length > BUSY.lines || chunk.length > BUSY.length)
      busyUntilMs = systemClock.nowMs() + BUSY.forMs;
    if (systemClock.nowMs() > busyUntilMs) await systemClock.sleep(GATHER_MS);
  }
  if (pending) await onLine(pending);
}
