import { createLogUpdate } from "log-update";
import { formatDuration, listSome } from "../../functions/lib/text.ts";
import type { DeployProgress } from "./apply.ts";

/** A line for each thing done. On a terminal, one more below them says what is under way. */
export function showProgress(stream: NodeJS.WriteStream): DeployProgress {
  const startsMs = new Map<string, number>();
  const status = stream.isTTY ? createLogUpdate(stream, { showCursor: true }) : undefined;
  const redraw = (): void => {
    if (startsMs.size > 0) status?.(`… ${listSome([...startsMs.keys()], 3)}`);
  };
  return {
    started(label) {
      startsMs.set(label, Date.now());
      redraw();
    },
    finished(label, outcome) {
      const took = formatDuration(Date.now() - (startsMs.get(label) ?? Date.now()));
      startsMs.delete(label);
      status?.clear();
      stream.write(`${outcome === "done" ? "✓" : "✗"} ${label} (${took})\n`);
      redraw();
    },
    note(line) {
      status?.clear();
      stream.write(`${line}\n`);
      redraw();
    },
  };
}
