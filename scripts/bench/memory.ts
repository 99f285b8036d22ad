// sunup's own peak memory, for a large project and for a dbt that prints a lot.
import { atMost, type Benchmark, median } from "./benchmark.ts";
import { type NightOptions, nightBySunup, runDateOf } from "./night/measure.ts";
import { withProject } from "./night/project.ts";

const DEBUG_LINE = JSON.stringify({
  info: { name: "SQLQuery", level: "debug", msg: "select 1 ".repeat(200) },
  data: {},
});
const GIGABYTE_OF_OUTPUT = `yes '${DEBUG_LINE}' | head -n ${Math.ceil(2 ** 30 / DEBUG_LINE.length)}`;

const asMegabytes = (value: number): string => `${Math.round(value)} MB`;

export const run: Benchmark = async (print, rounds = 1) => {
  /** The command's peak plus its largest job's, over nights in a new project. */
  const peakMb = (label: string, models: number, options?: NightOptions): Promise<number> =>
    withProject(models, async (project) => {
      const peaks: number[] = [];
      for (let day = 1; day <= rounds; day++) {
        const { commandMb, jobMb } = await nightBySunup(project, runDateOf(day), options);
        print(`${label}, night ${day}: the command ${asMegabytes(commandMb)}, its job ${asMegabytes(jobMb)}`);
        peaks.push(commandMb + jobMb);
      }
      return median(peaks);
    });
  const loud = await peakMb("1 GB of output", 6, { beforeBuild: GIGABYTE_OF_OUTPUT });
  const large = await peakMb("3,000 models", 3000);
  return [
    atMost("Peak memory at 3,000 models", large, 400, asMegabytes),
    atMost("Peak memory with 1 GB of dbt output", loud, 400, asMegabytes),
  ];
};
