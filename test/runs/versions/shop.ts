import { type ModelPipelineOptions, modelPipeline } from "../../support/model-dbt/pipeline.ts";

export const DATE = "2026-01-31";

/** `early` and `other` need no late source. `late` waits for one, and each column shows a part of the code. */
export function shopWith({ project, config, ...options }: Partial<ModelPipelineOptions> = {}) {
  return modelPipeline({
    project: {
      sources: { "late.runs": { columns: "id int" } },
      macros: { "rate()": "1" },
      seeds: { factors: "factor\n1\n" },
      vars: { region: 1 },
      ...project,
      models: {
        early: "select {{ rate() }} as rate, {{ var('region') }} as region, factor from {{ ref('factors') }}",
        other: "select 1 as id",
        late: `select early.*, {{ rate() }} as late_rate, {{ var('region') }} as late_region
          from {{ ref('early') }} early, {{ source('late', 'runs') }}`,
        ...project?.models,
      },
    },
    config: {
      late_sources: [
        {
          name: "runs",
          holds: ["source:late.runs"],
          ready_when: "select count(*) > 0 from late.runs",
          poll: { every: "30m", give_up_after: "1h" },
        },
      ],
      ...config,
    },
    ...options,
  });
}

export const ONES = { rate: 1, region: 1, factor: 1, late_rate: 1, late_region: 1 };
