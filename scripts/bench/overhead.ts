// sunup's own CPU time and memory beside dbt's, as a project and its output grow.
import { atMost, type Benchmark } from "./benchmark.ts";
import { type NightCost, type NightOptions, nightBySunup } from "./night/measure.ts";
import { withProject } from "./night/project.ts";

const DEBUG_LINE = JSON.stringify({
  info: { name: "SQLQuery", level: "debug", msg: "select 1 ".repeat(200) },
  data: {},
});
const GIGABYTE_OF_OUTPUT = `yes '${DEBUG_LINE}' | head -n ${Math.ceil(2 ** 30 / DEBUG_LINE.length)}`;

const asPercent = (value: number): string => `${(value * 100).toFixed(1)}%`;
const asMegabytes = (value: number): string => `${Math.round(value)} MB`;

export const run: Benchmark = async (print) => {
  async function measure(label: string, models: number, options?: NightOptions): Promise<NightCost> {
    const cost = await withProject(models, (project) => nightBySunup(project, "2025-01-01", options));
    const cpu = `sunup ${(cost.ownCpuMs / 1000).toFixed(1)} CPU s, dbt ${(cost.dbtCpuMs / 1000).toFixed(1)}`;
    print(
      `${label}: ${cpu}; largest process ${asMegabytes(cost.largestMb)}, command and job together ${asMegabytes(cost.togetherMb)}`,
    );
    return cost;
  }
  const small = await measure("300 models", 300);
  const loud = await measure("1 GB of output", 6, { beforeBuild: GIGABYTE_OF_OUTPUT });
  const large = await measure("3,000 models", 3000);
  return [
    atMost("Own CPU time against dbt's, at 300 models", small.ownCpuMs / small.dbtCpuMs, 0.05, asPercent),
    atMost("Own CPU time against dbt's, at 3,000 models", large.ownCpuMs / large.dbtCpuMs, 0.05, asPercent),
    atMost(
      "Own CPU time at 3,000 models against 300",
      large.ownCpuMs / small.ownCpuMs,
      10,
      (value) => `${value.toFixed(1)} times`,
    ),
    atMost("The largest process at 3,000 models", large.largestMb, 300, asMegabytes),
    atMost("The largest process with 1 GB of dbt output", loud.largestMb, 300, asMegabytes),
  ];
};
