export interface Result {
  what: string;
  measured: string;
  target: string;
  met: boolean;
}

/** Prints any detail as it goes, and returns how it stands against each of its targets. */
export type Benchmark = (print: (line: string) => void) => Promise<Result[]>;

/** The median wall time of several tries, in milliseconds. */
export async function medianMs(tries: number, work: () => unknown): Promise<number> {
  const times: number[] = [];
  for (let index = 0; index < tries; index++) {
    const startedAt = performance.now();
    await work();
    times.push(performance.now() - startedAt);
  }
  return times.sort((a, b) => a - b)[tries >> 1] ?? 0;
}
