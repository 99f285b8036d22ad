import type { Command } from "commander";
import { openToRead } from "./pipeline/open.ts";
import { type Cli, command, print, type RunOptions } from "./shared/cli.ts";

interface AckOptions extends RunOptions {
  reason?: string;
  until?: string;
  off?: boolean;
}

export function registerAck(program: Command, cli: Cli): void {
  command(program, "ack <node>", "accept a node's caveats until a date: they stay listed, and degrade no run")
    .option("--reason <text>", "why, for the record")
    .option("--until <date>", "the last day on which it holds, as YYYY-MM-DD")
    .option("--off", "take the acknowledgement back")
    .option("--cloud", "speak to the deployed pipeline")
    .action(async (node: string, options: AckOptions) => {
      const { reason, until, off } = options;
      const pipeline = await openToRead(cli, options);
      const { message, data } = await pipeline.send({ command: "ack", node, reason, until, off });
      await pipeline.close();
      print(cli, options, { ...data, note: message }, () => [message]);
    });
}
