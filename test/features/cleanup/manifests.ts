import type { Manifest } from "../../../functions/dbt/manifest.ts";

/** A node with a relation at `schema.alias` in the database `shop`. */
export function node(resource_type, place, fields = {}) {
  const [schema, alias] = place.split(".");
  const name = `named_${alias}`;
  const located = resource_type === "source" ? { identifier: alias } : { alias };
  const base = { unique_id: `${resource_type}.shop.${schema}_${name}`, resource_type, name };
  return { ...base, database: "shop", schema, ...located, config: { materialized: "table" }, ...fields };
}

export const model = (place, config = {}, fields = {}) =>
  node("model", place, { config: { materialized: "table", ...config }, ...fields });

export function manifestOf(nodes, rest = {}): Manifest {
  const section = (keep) => Object.fromEntries(nodes.filter(keep).map((item) => [item.unique_id, item]));
  const isDisabled = (item) => item.config.enabled === false;
  return {
    metadata: { project_name: "shop" },
    nodes: section((item) => !isDisabled(item) && item.resource_type !== "source"),
    sources: section((item) => !isDisabled(item) && item.resource_type === "source"),
    disabled: Object.fromEntries(nodes.filter(isDisabled).map((item) => [item.unique_id, [item]])),
    ...rest,
  };
}
