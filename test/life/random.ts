import { createHash } from "node:crypto";

export interface Random {
  /** From `least` to `most`, both included. */
  whole(least: number, most: number): number;
  pick<T>(choices: readonly T[]): T;
  chance(share: number): boolean;
}

/** The same seed gives the same draws. */
export function randomOf(seed: string): Random {
  let draws = 0;
  const next = (): number =>
    createHash("sha256").update(`${seed} ${draws++}`).digest().readUInt32BE() / 2 ** 32;
  const whole = (least: number, most: number): number => least + Math.floor(next() * (most - least + 1));
  return {
    whole,
    pick: (choices) => choices[whole(0, choices.length - 1)],
    chance: (share) => next() < share,
  };
}
