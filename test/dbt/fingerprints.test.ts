import { expect, test } from "vitest";
import { CodeReader } from "../../functions/dbt/fingerprints/code.ts";
import { targetSettingsOf } from "../../functions/dbt/fingerprints/settings.ts";
import { comparableManifest } from "../../functions/dbt/fingerprints/stored-manifest.ts";

const ID = "model.p.a";
const CONNECTION = { type: "postgres", host: "db", schema: "analytics", password: "one", threads: 4 };
const MACROS = {
  outer: "{{ adapter.dispatch('inner')() }}",
  postgres__inner: "1",
  snowflake__inner: "1",
  unused: "1",
  materialization_table_default: "{{ create_table_as() }}",
  create_table_as: "create",
};

function manifestWith({ node = {}, config = {}, macros = {}, version = "1.11.0" } = {}) {
  const entries = Object.entries({ ...MACROS, ...macros });
  return {
    metadata: { adapter_type: "postgres", dbt_version: version },
    macros: Object.fromEntries(
      entries.map(([name, macro_sql]) => [`macro.p.${name}`, { package_name: "p", macro_sql }]),
    ),
    nodes: {
      [ID]: {
        ...{ unique_id: ID, name: "a", resource_type: "model", package_name: "p" },
        raw_code: "select {{ outer() }}, {{ var('day') }} from hunter2_table",
        config: { materialized: "table", ...config },
        ...node,
      },
    },
  };
}

function fingerprint({ connection = {}, vars = {}, env = {}, manifest = undefined, ...parts }) {
  const target = targetSettingsOf("prod", { ...CONNECTION, ...connection });
  const settings = { projectDir: "", packageDirs: [], project: {}, target, env };
  const given = [{}, { day: "{{ env_var('DAY') }}", ...vars }];
  return new CodeReader(manifest ?? manifestWith(parts), { ...settings, vars: given }).fingerprints([ID])[ID];
}

const typed = (data_type) => ({ columns: { id: { name: "id", data_type } } });

test.each([
  ["a dispatched macro", { macros: { postgres__inner: "2" } }],
  ["a macro of the materialization", { macros: { create_table_as: "create unlogged" } }],
  ["the config", { config: { unique_key: "id" } }],
  ["the relation", { node: { alias: "b" } }],
  ["dbt's version", { version: "1.12.0" }],
  ["the host", { connection: { host: "other" } }],
  ["the time zone", { connection: { settings: { TimeZone: "CET" } } }],
  ["a var for the package", { vars: { p: { day: 1 } } }],
  ["the environment behind a var", { env: { DAY: "1" } }],
])("%s is a change", (_, change) => {
  expect(fingerprint(change)).not.toBe(fingerprint({}));
});

test.each([
  ["a macro that it doesn't reach", { macros: { unused: "2", snowflake__inner: "2" } }],
  [
    "a password, a thread count or a memory limit",
    { connection: { password: "two", threads: 8, settings: { memory_limit: "1GB" } } },
  ],
  [
    "a description, a tag or a documented column",
    { node: { description: "New", ...typed("int") }, config: { tags: ["x"] } },
  ],
  ["an unread var or environment variable", { vars: { other: 1 }, env: { OTHER: "1" } }],
])("%s is no change", (_, change) => {
  expect(fingerprint(change)).toBe(fingerprint({}));
});

test.each([
  [{ persist_docs: { relation: true } }, { description: "Old" }, { description: "New" }],
  [{ contract: { enforced: true } }, typed("int"), typed("text")],
])("with %j, what YAML declares is code", (config, before, after) => {
  expect(fingerprint({ config, node: after })).not.toBe(fingerprint({ config, node: before }));
});

test("a config that was computed from the clock is no change", () => {
  const node = { raw_code: "{{ config(begin=modules.datetime.date.today()) }} select 1" };
  expect(fingerprint({ node, config: { begin: "2026-02-01" } })).toBe(
    fingerprint({ node, config: { begin: "2026-01-31" } }),
  );
});

test("a masked manifest gives the same fingerprint, unless the code around the mask differs", () => {
  const masked = JSON.parse(JSON.stringify(manifestWith()).replace("hunter2", "*****"));
  expect(fingerprint({ manifest: comparableManifest(masked, manifestWith()) })).toBe(fingerprint({}));
  const node = { raw_code: "select 2 from hunter2_table" };
  expect(fingerprint({ manifest: comparableManifest(masked, manifestWith({ node })) })).not.toBe(
    fingerprint({ node }),
  );
});
