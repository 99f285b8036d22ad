import { expect } from "vitest";
import type { Finished } from "../support/running-command.ts";

/** Checks the printed run and the exit code that its status calls for. A mismatch shows all the output. */
export function expectRun(finished: Finished, expected: { status: string; [key: string]: unknown }): void {
  expect(finished.json, finished.output).toMatchObject(expected);
  expect(finished.code, finished.output).toBe(["failed", "cancelled"].includes(expected.status) ? 1 : 0);
}

/** What `builds()` gives when each of these was built once, and nothing else was. */
export function once(...names: string[]): Record<string, number> {
  return Object.fromEntries(names.map((name) => [name, 1]));
}

export const UNAVAILABLE = "503 Service Unavailable: the backend is restarting";
