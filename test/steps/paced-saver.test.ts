import { expect, test } from "vitest";
import { virtualClock } from "../../cli/local/virtual-clock.ts";
import { PacedSaver } from "../../functions/steps/shared/paced-saver.ts";

function openSaver({ failures = 0 } = {}) {
  const clock = virtualClock(0);
  const [triedAt, warnings] = [[], []];
  const saver = new PacedSaver(
    // As on a real clock, time passes during a background sleep too.
    { clock: { ...clock, sleep: (ms, signal) => clock.sleep(ms, signal) } },
    ({ message }) => warnings.push(message),
    async () => {
      if (triedAt.push(clock.nowMs()) <= failures) throw new Error("Too many requests");
    },
  );
  return { saver, triedAt, warnings };
}

test("progress is saved once a second, and an urgent save at once, in place of one that waits", async () => {
  const { saver, triedAt, warnings } = openSaver();
  await saver.saveNow();
  for (let change = 0; change < 5; change++) saver.saveSoon();
  await saver.stop();
  saver.saveSoon();
  await saver.saveNow();
  saver.saveSoon();
  await saver.stop();
  expect([triedAt, warnings]).toEqual([[0, 1000, 1000, 2000], []]);
});

test("an urgent save is tried three times, a second apart, and a routine one only warns", async () => {
  const { saver, triedAt, warnings } = openSaver({ failures: 4 });
  await expect(saver.saveNow()).rejects.toThrow("Too many requests");
  saver.saveSoon();
  await saver.stop();
  expect([triedAt, warnings]).toEqual([[0, 1000, 2000, 3000], ["Progress was not saved: Too many requests"]]);
});

test("a routine save adds no time to a simulated build", async () => {
  const clock = virtualClock(0);
  const savedAt = [];
  const saver = new PacedSaver({ clock }, console.log, async () => void savedAt.push(clock.nowMs()));
  await saver.saveNow();
  saver.saveSoon();
  await saver.stop();
  expect([savedAt, clock.nowMs()]).toEqual([[0, 0], 0]);
});
