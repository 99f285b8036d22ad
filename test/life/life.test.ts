// Whenever sunup says "ready" with no caveat, the tables are those of one clean `dbt build`.
import { describe, expect, test } from "vitest";
import { chosenHistories, live, startTeam, titleOf } from "./history.ts";
import { generateProject, PARTS, testOf } from "./project.ts";
import { randomOf } from "./random.ts";

describe("a team's life, on the model of dbt", () => {
  for (const history of chosenHistories({ days: 3, partShare: 0.3 })) {
    test(titleOf(history), async () => {
      expect(await live(history, "model")).toBeGreaterThan(0);
    });
  }
});

test("the check sees each way in which a ready run can be wrong", async () => {
  const team = await startTeam(generateProject(randomOf("whole"), [...PARTS], 0), "model");
  const ready = await team.shop.status();
  await team.check(ready);
  expect(team.checks).toBe(1);

  await team.shop.sql(`insert into analytics.log select * from analytics.log;
    delete from analytics.batched where day = '2026-01-30';
    update analytics.latest set value = 0;
    drop table analytics.pulse`);
  for (const problem of [
    /log has too many/,
    /batched lacks .*2026-01-30/,
    /latest lacks/,
    /pulse .*does not exist/,
  ])
    await expect(team.check(ready)).rejects.toThrow(problem);
  await expect(team.check({ ...ready, scheduled_at: "2026-02-01T09:00:00Z" })).rejects.toThrow(
    "25 hours old",
  );
  await team.load(["raw.ads"], ({ columns }) => ({ columns, rows: [] }));
  await expect(team.check(ready)).rejects.toThrow("raw.ads has not arrived");
  team.edit({ tests: { wrong: testOf("customers", true) } });
  await expect(team.check(ready)).rejects.toThrow("a clean build fails or skips wrong");
});
