// A 300-model night by sunup against the same night by hand, alternately.
import { asRatio, atMost, type Benchmark, median, spread } from "./benchmark.ts";
import { emptyTarget, type NightMeasurement, nightByHand, nightBySunup, runDateOf } from "./night/measure.ts";
import { withProject } from "./night/project.ts";

export const run: Benchmark = (print, rounds = 5) =>
  withProject(300, async (project) => {
    let day = 0;
    const nextDate = (): string => runDateOf(++day);
    // It fills the warehouse for both sides, and leaves the parse cache that any earlier night would.
    print(
      `sunup's first night, with no parse cache: ${spread([(await nightBySunup(project, nextDate())).workingMs])}`,
    );
    const [once, twice]: [number[], number[]] = [[], []];
    const [plain, late]: [NightMeasurement[], NightMeasurement[]] = [[], []];
    for (let round = 0; round < rounds; round++) {
      emptyTarget(project);
      const first = nightByHand(project);
      plain.push(await nightBySunup(project, nextDate()));
      once.push(first);
      twice.push(first + nightByHand(project));
      late.push(await nightBySunup(project, nextDate(), { late: true }));
    }
    const working = (nights: NightMeasurement[]): number[] => nights.map(({ workingMs }) => workingMs);
    const arrivals = late.map(({ arrivalToDbtMs = Number.NaN }) => arrivalToDbtMs);
    print(`Nothing late: sunup ${spread(working(plain))}, by hand ${spread(once)}`);
    print(`A late source: sunup ${spread(working(late))}, by hand twice ${spread(twice)}`);
    print(`From arrival to dbt's start: ${spread(arrivals)}`);
    return [
      atMost(
        "A night with nothing late, against the three dbt commands by hand",
        median(working(plain)) / median(once),
        0.85,
        asRatio,
      ),
      atMost(
        "A late night's working time, against plain dbt twice",
        median(working(late)) / median(twice),
        0.55,
        asRatio,
      ),
      atMost(
        "From arrival to dbt's start, polling each second",
        median(arrivals) / 1000,
        3,
        (value) => `${value.toFixed(1)} s`,
      ),
    ];
  });
