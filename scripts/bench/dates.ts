// What three years of dates add to `sunup status`, for 300 dated models.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { dayOf, type Span } from "../../functions/dbt/dates/spans.ts";
import { median } from "../../functions/lib/statistics.ts";
import { modelIn, updateDates } from "../../functions/runs/dates/record.ts";
import { type Benchmark, medianMs } from "./benchmark.ts";
import { generateNight } from "./estimate/nights.ts";
import { generateProject, seededLuck } from "./estimate/project.ts";
import { fillStore, status } from "./status.ts";

const [MODELS, WEEKS] = [300, 157];

export const run: Benchmark = async (_print, rounds = 21) => {
  const luck = seededLuck(2);
  const project = generateProject(MODELS, luck);
  const nights = [0, 1].map((day) => generateNight(project, day, luck));
  const { plan, runDate } = (nights[1] as (typeof nights)[number]).night;
  const models = Object.entries(plan.graph).filter(([, { type }]) => type === "model");
  for (const [, node] of models) node.dates = { kind: "by-date", follows_date: true };
  const [today] = dayOf(runDate);
  // Weekdays only, which makes a range for each week in place of one for all.
  const weeks = Array.from({ length: WEEKS }, (_, week): Span => {
    const start = today - (WEEKS - week) * 7 * 24;
    return [start, start + 5 * 24];
  });
  const [short, long] = [
    mkdtempSync(join(tmpdir(), "sunup-bench-")),
    mkdtempSync(join(tmpdir(), "sunup-bench-")),
  ];
  const fill = async (folder: string, held: Span[]): Promise<void> => {
    await updateDates(await fillStore(folder, nights), plan.target, (dates) => {
      for (const [id, { name }] of models) modelIn(dates, id, name).held = held;
    });
  };
  try {
    await fill(short, [[today - 24, today]]);
    await fill(long, weeks);
    const pairs: [number, number][] = [];
    while (pairs.length < rounds)
      pairs.push([await medianMs(1, () => status(short)), await medianMs(1, () => status(long))]);
    const [nightMs, yearsMs] = [median(pairs.map(([ms]) => ms)), median(pairs.map(([, ms]) => ms))];
    return [
      {
        what: `sunup status with three years of dates for ${models.length} models, over one night's`,
        measured: `${(yearsMs / nightMs).toFixed(2)} (${yearsMs.toFixed(0)} ms and ${nightMs.toFixed(0)} ms)`,
        target: "at most 1.5",
        met: yearsMs / nightMs <= 1.5,
      },
    ];
  } finally {
    for (const folder of [short, long]) rmSync(folder, { recursive: true, force: true });
  }
};
