// Servers on loopback that tests start and stop: in this process, or as a program of their own.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout } from "node:timers/promises";

export interface Server {
  /** `http://127.0.0.1:PORT` */
  endpoint: string;
  stop(): Promise<void>;
}

const START_LIMIT_MS = 180_000;
const KEPT_OUTPUT_CHARACTERS = 4000;

export async function serveOnLoopback(listener: RequestListener): Promise<Server> {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  return {
    endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    async stop() {
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}

export async function freePort(): Promise<number> {
  const server = await serveOnLoopback(() => {});
  await server.stop();
  return Number(new URL(server.endpoint).port);
}

export interface Program {
  command: string;
  args: string[];
  env: NodeJS.ProcessEnv;
  cwd?: string;
  /** The port that `args` or `env` tell it to listen on. */
  port: number;
  /** Any HTTP answer from this path means that it is ready. */
  readyPath: string;
  onOutput?(text: string): void;
}

/** Starts a program in a process group of its own, since a launcher's children outlive it. */
export async function startProgram(program: Program): Promise<Server> {
  const { command, args, env, cwd } = program;
  const child = spawn(command, args, { env, cwd, detached: true, stdio: ["ignore", "pipe", "pipe"] });
  let output = "";
  let hasEnded = false;
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding("utf8").on("data", (text: string) => {
      output = (output + text).slice(-KEPT_OUTPUT_CHARACTERS);
      program.onOutput?.(text);
    });
  }
  child.on("error", (error) => {
    output += error.message;
  });
  const ended = new Promise((resolve) => child.on("close", resolve)).then(() => {
    hasEnded = true;
  });
  const kill = (): void => {
    if (child.pid && !hasEnded) process.kill(-child.pid, "SIGKILL");
  };
  process.once("exit", kill);
  const stop = async (): Promise<void> => {
    process.off("exit", kill);
    kill();
    await ended;
  };

  const endpoint = `http://127.0.0.1:${program.port}`;
  for (const deadlineMs = Date.now() + START_LIMIT_MS; !hasEnded && Date.now() < deadlineMs; ) {
    const answer = await fetch(endpoint + program.readyPath, { signal: AbortSignal.timeout(5000) }).catch(
      () => undefined,
    );
    if (answer) return { endpoint, stop };
    await setTimeout(100);
  }
  await stop();
  throw new Error(`${command} did not start:\n${output}`);
}

/** Kills a process and all its descendants, including those that lead a process group of their own. */
export function killTree(rootPid: number): void {
  const table = execFileSync("ps", ["-A", "-o", "pid=,ppid="], { encoding: "utf8" })
    .trim()
    .split("\n")
    .map((line) => line.trim().split(/\s+/).map(Number));
  const tree = [rootPid];
  for (const parent of tree) {
    for (const [pid, ppid] of table) if (pid && ppid === parent) tree.push(pid);
  }
  for (const pid of tree) {
    try {
      process.kill(pid, "SIGKILL");
    } catch {
      // It ended by itself in the meantime.
    }
  }
}
