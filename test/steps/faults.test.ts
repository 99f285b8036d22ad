import fc from "fast-check";
import { expect, test } from "vitest";
import { allFaults, faultyNight } from "../support/faulty-night.ts";

// faults.full.test.ts tries every fault in turn.
test.each(["good", "bad"] as const)(
  "a %s night ends rightly under a seeded sample of faults",
  async (night) => {
    for (const fault of fc.sample(fc.constantFrom(...(await allFaults(night))), {
      seed: 20260131,
      numRuns: 15,
    })) {
      expect((await faultyNight(night, fault)).violations, JSON.stringify(fault)).toEqual([]);
    }
  },
);

test("an undisturbed night needs no republish", async () => {
  expect(await faultyNight("good")).toMatchObject({ violations: [], needsRepublish: false });
});

test("the check notices when the store's conditional write, which guards every claim, is broken", async () => {
  const repeats = (await allFaults("good")).filter(
    ({ point, kind }) => point === "call" && kind === "repeat",
  );
  let violations: string[] = [];
  for (const fault of repeats) {
    if (violations.length === 0)
      ({ violations } = await faultyNight("good", fault, { ignoreConditions: true }));
  }
  expect(violations.join()).toMatch(/built twice|built again/);
});
