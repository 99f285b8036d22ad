// The estimate's accuracy on generated nights, and its speed on a large graph.
import { forecast } from "../../functions/estimate/forecast.ts";
import { formatDuration } from "../../functions/lib/text.ts";
import { type Benchmark, medianMs, type Result } from "./benchmark.ts";
import { generateNight, nightAt } from "./estimate/nights.ts";
import { generateProject, seededLuck } from "./estimate/project.ts";
import { learner, MOMENTS, replay, type Score, score } from "./estimate/replay.ts";

/** None of these was used to tune the estimator. */
const SEEDS = [11, 12, 13, 14, 15];
const NIGHTS = 250;

const percent = (share: number): string => `${(100 * share).toFixed(1)}%`;

function row(label: string, { nights, errorMs, baselineErrorMs, coverage }: Score): string {
  const cells = [nights, formatDuration(errorMs), formatDuration(baselineErrorMs), percent(coverage)];
  return label.padEnd(24) + cells.map((cell) => String(cell).padStart(14)).join("");
}

function accuracy(print: (line: string) => void): Result[] {
  const replays = SEEDS.map((seed) => replay(seed, NIGHTS));
  print(
    "".padEnd(24) +
      ["nights", "median error", "baseline", "coverage"].map((cell) => cell.padStart(14)).join(""),
  );
  return Object.keys(MOMENTS).flatMap((moment) => {
    const all = score(replays.flat(), moment);
    print(row(moment, all));
    for (const [index, trials] of replays.entries())
      print(row(`  seed ${SEEDS[index]}`, score(trials, moment)));
    const [share, most] = [all.errorMs / all.baselineErrorMs, moment === "after arrival" ? 0.2 : 1];
    return [
      {
        what: `error ${moment}`,
        measured: `${percent(share)} of the baseline's`,
        target: `under ${100 * most}%`,
        met: share < most,
      },
      {
        what: `coverage ${moment}`,
        measured: percent(all.coverage),
        target: "70% to 90%",
        met: all.coverage >= 0.7 && all.coverage <= 0.9,
      },
    ];
  });
}

async function speed(): Promise<Result> {
  const luck = seededLuck(2);
  const project = generateProject(3000, luck);
  const { timingHistory, learn } = learner();
  for (const day of [0, 1]) learn(generateNight(project, day, luck));
  const { night } = generateNight(project, 2, luck);
  const atStart = nightAt(night, night.startedAtMs);
  const ms = await medianMs(21, () => forecast(timingHistory(), atStart, night.startedAtMs));
  return {
    what: "one estimate for 3,000 models, 1,500 tests and 150 exposures, all still to build",
    measured: `${ms.toFixed(0)} ms`,
    target: "under 100 ms",
    met: ms < 100,
  };
}

export const run: Benchmark = async (print) => [...accuracy(print), await speed()];
