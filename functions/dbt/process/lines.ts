// A program's output, line by line.
import type { Readable } from "node:stream";
import type { DbtIo } from "../../ports/dbt.ts";

export const MAX_LINE_LENGTH = 4 * 2 ** 20;

/** Unlike readline, this keeps memory bounded: it waits for the reader, and cuts a line at the limit. */
export async function readLines(stream: Readable, onLine: DbtIo["onLine"]): Promise<void> {
  let pending = "";
  for await (const chunk of stream.setEncoding("utf8") as AsyncIterable<string>) {
    for (const [index, piece] of chunk.split("\n").entries()) {
      if (index > 0) {
        const catchingUp = onLine(pending);
        if (catchingUp) await catchingUp;
        pending = "";
      }
      pending += piece.slice(0, MAX_LINE_LENGTH - pending.length);
    }
  }
  if (pending) await onLine(pending);
}
