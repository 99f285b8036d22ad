import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { profileField, resolveProfile } from "../../functions/dbt/profile.ts";
import { renderJinja } from "../../functions/dbt/profile-jinja.ts";
import { UsageError } from "../../functions/lib/errors.ts";
import { CERTAIN, INPUTS, ONLY_DBT } from "./profile-samples.ts";

const at = (path) => `shop: {target: dev, outputs: {dev: {type: duckdb, path: ${path}}}}`;

function resolveIn(files, { env = {}, ...settings } = {}) {
  const root = mkdtempSync(join(tmpdir(), "sunup-profile-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const [name, content] of Object.entries({ "dbt/dbt_project.yml": "profile: shop", ...files })) {
    if (content === undefined) continue;
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), content);
  }
  return resolveProfile({ projectDir: join(root, "dbt"), env: { HOME: root, ...env }, ...settings });
}

describe("finding profiles.yml", () => {
  const everywhere = {
    "given/profiles.yml": at("given"),
    "engine/profiles.yml": at("engine"),
    "variable/profiles.yml": at("variable"),
    "dbt/profiles.yml": at("project"),
    ".dbt/profiles.yml": at("home"),
  };
  const env = { DBT_PROFILES_DIR: "../variable", DBT_ENGINE_PROFILES_DIR: "../engine" };

  it.each([
    ["given", {}, { profilesDir: "../given", env }],
    ["engine", {}, { env }],
    ["variable", {}, { env: { ...env, DBT_ENGINE_PROFILES_DIR: "" } }],
    ["project", {}, {}],
    ["home", { "dbt/profiles.yml": undefined }, {}],
  ])("takes the %s folder before those after it", async (expected, files, settings) => {
    expect((await resolveIn({ ...everywhere, ...files }, settings)).connection.path).toBe(expected);
  });
});

describe("choosing the target", () => {
  const files = {
    "dbt/profiles.yml": `\ufeffconfig: {send_anonymous_usage_stats: false}
shop:
  target: "{{ env_var('STAGE', 'dev') }}"
  outputs:
    dev: &dev
      type: duckdb
      path: dev.duckdb
      threads: "{{ env_var('THREADS', '4') | as_number }}"
    prod:
      <<: *dev
      path: "{{ env_var('PROD_PATH') }}"
      secrets: [{key: "{{ modules.datetime.date.today() }}"}]
other:
  outputs: {default: {type: bigquery}}
`.replaceAll("\n", "\r\n"),
  };

  it.each([
    ["shop.dev", {}],
    ["shop.prod", { env: { STAGE: "prod" } }],
    ["shop.prod", { env: { DBT_TARGET: "prod" } }],
    ["shop.dev", { env: { DBT_TARGET: "prod", DBT_ENGINE_TARGET: "dev" } }],
    ["shop.dev", { env: { DBT_ENGINE_TARGET: "prod" }, target: "dev" }],
    ["other.default", { env: { DBT_PROFILE: "other" } }],
    ["shop.dev", { env: { DBT_ENGINE_PROFILE: "other" }, profile: "shop" }],
  ])("gives %s for %j", async (expected, settings) => {
    const { name, target } = await resolveIn(files, settings);
    expect(`${name}.${target}`).toBe(expected);
  });

  it("merges anchors, and minds a field it cannot render only when that field is needed", async () => {
    const profile = await resolveIn(files, { target: "prod" });
    expect(profile.type).toBe("duckdb");
    expect(profileField(profile, "threads")).toBe(4);
    expect(() => profileField(profile, "path")).toThrow(
      "path needs the environment variable PROD_PATH, which is not set.",
    );
    expect(() => profileField(profile, "secrets")).toThrow(
      "secrets.0.key uses Jinja that sunup cannot render.",
    );
  });

  it.each([
    [{ "dbt/dbt_project.yml": undefined }, {}, /There is no .*dbt_project.yml/],
    [{ ...files, "dbt/dbt_project.yml": "name: shop" }, {}, /dbt_project.yml names no profile/],
    [{}, {}, /no profiles.yml in .*dbt or .*\.dbt\. Set dbt.profiles_dir/],
    [files, { env: { DBT_PROFILES_DIR: "gone" } }, /gone \(from DBT_PROFILES_DIR\)/],
    [{ "dbt/profiles.yaml": at("x") }, {}, /rename .*profiles.yaml/],
    [{ "dbt/profiles.yml": "" }, {}, /has no profile "shop". It has none/],
    [
      files,
      { profile: "shpo" },
      /profiles.yml has no profile "shpo". It has: shop, other. Did you mean shop\?/,
    ],
    [files, { target: "prd" }, /has no target "prd". It has: dev, prod. Did you mean prod\?/],
    [{ "dbt/profiles.yml": "shop: {outputs: {default: {}}}" }, {}, /has no type/],
    [{ "dbt/profiles.yml": "shop:\n  password: hunter2: x" }, {}, /not valid YAML at line 2/],
    [{ "dbt/profiles.yml": "shop:\n  password: *hunter2" }, {}, /Quote a value that starts with \*/],
    [{ "dbt/profiles.yml": "#".repeat(1_100_000) }, {}, /over the limit of 1 MiB/],
  ])("explains bad set-up %#", async (given, settings, message) => {
    const error = await resolveIn(given, settings).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(UsageError);
    expect(error.message).toMatch(message);
    expect(error.message).not.toContain("hunter2");
  });
});

it.each(CERTAIN)("renders %s", (template, value) => {
  expect(renderJinja(template, INPUTS)).toEqual({ value });
});

it.each(ONLY_DBT)("refuses %s", (template) => {
  expect(renderJinja(template, INPUTS)).toEqual({ problem: "uses Jinja that sunup cannot render" });
});

describe("what only dbt can tell", () => {
  const noDbt = { executable: "/no/such/dbt" };
  const profiles = { "dbt/profiles.yml": at(`"{{ env_var('FILE', 'default') }}"`) };

  it("is not asked for a plain profile, or for a .env that has no say in it", async () => {
    const files = { ...profiles, ".env": "OTHER=1\nFILE=ignored" };
    expect((await resolveIn(files, { ...noDbt, env: { FILE: "set" } })).connection.path).toBe("set");
  });

  it.each([
    [{ ".env": "export FILE=other" }, {}, /\.env sets FILE, .* dbt did not say/],
    [{ "dbt/.env": "DBT_TARGET=prod" }, {}, /\.env sets DBT_TARGET/],
    [{}, { DBT_ENGINE_TARGET: "dev" }, /only some versions of dbt read DBT_ENGINE_TARGET/],
  ])("is not guessed when dbt gives no answer: %j %j", async (files, env, message) => {
    await expect(resolveIn({ ...profiles, ...files }, { ...noDbt, env })).rejects.toThrow(message);
  });

  it.each(["010", "1e3", "2024_01", "1.50"])("includes the unquoted number %s", async (number) => {
    const profile = await resolveIn({ "dbt/profiles.yml": at(number) });
    expect(() => profileField(profile, "path")).toThrow("path is a number that dbt may read differently");
  });
});
