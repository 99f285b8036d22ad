import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";

export interface Finished {
  /** Null when a signal ended it. */
  code: number | null;
  stdout: string;
  /** Both streams, in the order they arrived. */
  output: string;
  /** Stdout as JSON, or undefined when it is not one JSON value. */
  // biome-ignore lint/suspicious/noExplicitAny: tests reach into whatever the command printed
  json: any;
}

/** A child process whose output a test can wait for. */
export class RunningCommand {
  readonly finished: Promise<Finished>;
  output = "";
  readonly #child;
  readonly #changes = new EventEmitter();
  #closed = false;

  constructor(command: string, args: string[], options: { cwd: string; env: NodeJS.ProcessEnv }) {
    // In a process group of its own, as a shell would start it.
    this.#child = spawn(command, args, { ...options, stdio: ["ignore", "pipe", "pipe"], detached: true });
    let stdout = "";
    this.#child.stdout.setEncoding("utf8").on("data", (text) => {
      stdout += text;
    });
    for (const stream of [this.#child.stdout, this.#child.stderr.setEncoding("utf8")]) {
      stream.on("data", (text) => {
        this.output += text;
        this.#changes.emit("change");
      });
    }
    this.finished = once(this.#child, "close").then(([code]) => {
      this.#closed = true;
      this.#changes.emit("change");
      return { code, stdout, output: this.output, json: parseJson(stdout) };
    });
  }

  get pid(): number {
    return this.#child.pid as number;
  }

  /** Resolves once the output holds `expected`, and rejects if the command ends without it. */
  async printed(expected: string | RegExp): Promise<void> {
    while (!(typeof expected === "string" ? this.output.includes(expected) : expected.test(this.output))) {
      if (this.#closed) throw new Error(`The command ended without printing ${expected}:\n${this.output}`);
      await once(this.#changes, "change");
    }
  }

  signal(name: NodeJS.Signals): void {
    this.#child.kill(name);
  }

  /** Signals the whole process group, as Ctrl-C in a terminal does. */
  signalGroup(name: NodeJS.Signals): void {
    if (!this.#closed) signalIfAlive(-this.pid, name);
  }
}

/** Says whether there was such a process. Signal 0 only asks. */
export function signalIfAlive(pid: number, name: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(pid, name);
  } catch {
    return false;
  }
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
