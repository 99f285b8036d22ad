// A few short histories on real dbt, which also makes the clean builds.
import { describe, expect, test } from "vitest";
import { chosenHistories, live, titleOf } from "./history.ts";

describe("a team's life, on real dbt", () => {
  for (const history of chosenHistories({ days: 2, partShare: 0.5 }, 2)) {
    test(titleOf(history), async () => {
      expect(await live(history, "real")).toBeGreaterThan(0);
    });
  }
});
