// sunup's own CPU time and memory beside dbt's, as a project and its output grow.
import { asTimes, atMost, type Benchmark, median } from "./benchmark.ts";
import { type NightMeasurement, type NightOptions, nightBySunup } from "./night/measure.ts";
import { withProject } from "./night/project.ts";

const DEBUG_LINE = JSON.stringify({
  info: { name: "SQLQuery", level: "debug", msg: "select 1 ".repeat(200) },
  data: {},
});
const GIGABYTE_OF_OUTPUT = `yes '${DEBUG_LINE}' | head -n ${Math.ceil(2 ** 30 / DEBUG_LINE.length)}`;

const asPercent = (value: number): string => `${(value * 100).toFixed(1)}%`;
const asMegabytes = (value: number): string => `${Math.round(value)} MB`;

const shareOf = ({ ownCpuMs, dbtCpuMs }: NightMeasurement): number => ownCpuMs / dbtCpuMs;
const peakOf = ({ commandMb, jobMb }: NightMeasurement): number => commandMb + jobMb;

export const run: Benchmark = async (print) => {
  /** One cost for each night, in a new project. */
  const measure = (
    label: string,
    models: number,
    nights: number,
    options?: NightOptions,
  ): Promise<NightMeasurement[]> =>
    withProject(models, async (project) => {
      const costs: NightMeasurement[] = [];
      for (let day = 1; day <= nights; day++) {
        const cost = await nightBySunup(project, `2025-01-0${day}`, options);
        const cpu = `sunup ${(cost.ownCpuMs / 1000).toFixed(2)} CPU s, dbt ${(cost.dbtCpuMs / 1000).toFixed(1)}`;
        const memory = `the command ${asMegabytes(cost.commandMb)}, its job ${asMegabytes(cost.jobMb)}`;
        print(`${label}, night ${day}: ${cpu} (${asPercent(shareOf(cost))}); ${memory}`);
        costs.push(cost);
      }
      return costs;
    });
  const small = await measure("300 models", 300, 5);
  const loud = await measure("1 GB of output", 6, 1, { beforeBuild: GIGABYTE_OF_OUTPUT });
  const large = await measure("3,000 models", 3000, 1);
  const ownMs = (costs: NightMeasurement[]): number => median(costs.map(({ ownCpuMs }) => ownCpuMs));
  return [
    atMost("Own CPU time against dbt's, at 300 models", median(small.map(shareOf)), 0.05, asPercent),
    atMost("Own CPU time against dbt's, at 3,000 models", median(large.map(shareOf)), 0.05, asPercent),
    atMost("Own CPU time at 3,000 models against 300", ownMs(large) / ownMs(small), 10, asTimes),
    atMost("Peak memory at 3,000 models", median(large.map(peakOf)), 300, asMegabytes),
    atMost("Peak memory with 1 GB of dbt output", median(loud.map(peakOf)), 300, asMegabytes),
  ];
};
