import { expect, test } from "vitest";
import { allFaults, faultyNight } from "../support/faulty-night.ts";

test.each(["good", "bad"] as const)(
  "a %s night ends rightly whichever call, write or publish goes wrong",
  async (night) => {
    const faults = await allFaults(night);
    const failures = [];
    for (const fault of faults) {
      const { violations } = await faultyNight(night, fault);
      if (violations.length > 0) failures.push(`${JSON.stringify(fault)}: ${violations}`);
    }
    expect(failures).toEqual([]);
    expect(faults.length).toBeGreaterThan(300);
  },
);
