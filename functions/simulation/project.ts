// The dbt project of a simulated night, as a manifest.
import type { LateSource } from "../config/waits.ts";
import type { Manifest, ManifestNode } from "../dbt/manifest.ts";
import { UsageError } from "../lib/errors.ts";
import { suggestion } from "../lib/text.ts";
import type { Scenario } from "./scenario.ts";

const PACKAGE = "simulated";

const modelId = (name: string): string => `model.${PACKAGE}.${name}`;

/** A source that the term matches, so that any `holds` has something to hold. */
function sourceFor(term: string): ManifestNode {
  const [kind, value = ""] = term.split(":");
  const parts = kind === "tag" ? ["tagged", value] : value.replaceAll("*", "all").split(".");
  const [name = "", sourceName = "", packageName = PACKAGE] =
    parts.length === 1 ? ["all", ...parts] : parts.reverse();
  return {
    unique_id: `source.${packageName}.${sourceName}.${name}`,
    resource_type: "source",
    name,
    source_name: sourceName,
    tags: kind === "tag" ? [value] : [],
    relation_name: name,
    loaded_at_field: "loaded_at",
    freshness: { error_after: { count: 1 } },
  };
}

/** Five models that can be built at once, and for each late source one that waits, with a report below them all. */
function defaultModels(lateSources: LateSource[]): Record<string, string[]> {
  const late = Object.fromEntries(lateSources.map(({ name, holds }) => [`late_${name}`, holds]));
  return {
    stg_customers: ["source:shop.customers"],
    stg_orders: ["source:shop.orders"],
    customers: ["stg_customers"],
    orders: ["stg_orders"],
    revenue: ["orders"],
    ...late,
    report: ["customers", "revenue", ...Object.keys(late)],
  };
}

export function simulatedManifest(scenario: Scenario, lateSources: LateSource[]): Manifest {
  const models = scenario.models ?? defaultModels(lateSources);
  const isSource = (parent: string): boolean => parent.includes(":");
  const parents = Object.values(models).flat();
  for (const name of [
    ...parents.filter((parent) => !isSource(parent)),
    ...scenario.failures.map(({ model }) => model),
  ]) {
    if (Object.hasOwn(models, name)) continue;
    const known = Object.keys(models);
    throw new UsageError(
      `The scenario names the model ${name}.${suggestion(name, known, 3)} It has: ${known.join(", ")}.`,
    );
  }
  const nodes = Object.entries(models).map(
    ([name, ownParents]): ManifestNode => ({
      unique_id: modelId(name),
      resource_type: "model",
      name,
      original_file_path: `models/${name}.sql`,
      config: { materialized: "table" },
      depends_on: {
        nodes: ownParents.map((parent) => (isSource(parent) ? sourceFor(parent).unique_id : modelId(parent))),
      },
    }),
  );
  const sources = [...parents.filter(isSource), ...lateSources.flatMap(({ holds }) => holds)].map(sourceFor);
  const byId = (list: ManifestNode[]): Manifest["nodes"] =>
    Object.fromEntries(list.map((node) => [node.unique_id, node]));
  return { metadata: { project_name: PACKAGE }, nodes: byId(nodes), sources: byId(sources) };
}
