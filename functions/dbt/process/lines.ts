// A program's output, line by line. Waking for each line as it is printed would cost far more than reading it.
import { type ChildProcessByStdio, type SpawnOptions, spawn } from "node:child_process";
import { getDefaultHighWaterMark, type Readable, setDefaultHighWaterMark } from "node:stream";
import { systemClock } from "../../ports/clock.ts";
import type { DbtIo } from "../../ports/dbt.ts";

export const MAX_LINE_LENGTH = 4 * 2 ** 20;
const MAX_REST_MS = 60;
/** A pipe holds little more than this, and a program waits while its pipe is full. */
const FULL = { lines: 55, length: 56_000 };

/** How long to let output gather: half as long after a full pipe, and else a little longer each time. */
export function nextRestMs(restMs: number, read: { lines: number; length: number }): number {
  const wasFull = read.lines > FULL.lines || read.length > FULL.length;
  return wasFull ? Math.floor(restMs / 2) : Math.min(MAX_REST_MS, restMs + 2);
}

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
  let restMs = MAX_REST_MS;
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
    restMs = nextRestMs(restMs, { lines: pieces.length, length: chunk.length });
    if (restMs > 0) await systemClock.sleep(restMs);
  }
  if (pending) await onLine(pending);
}
