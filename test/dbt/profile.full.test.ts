// sunup's reading of a profile, against dbt's own.
import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { resolveProfile } from "../../functions/dbt/profile.ts";
import { scratchFolder, writeTree } from "../deploy/support.ts";
import { DBT } from "../support/dbt-project.ts";
import { VERSIONS } from "../support/dbt-versions.ts";
import { installVirtualenv } from "../support/tools.ts";
import { CERTAIN, INPUTS, ONLY_DBT } from "./profile-samples.ts";

function project(outputs, files = {}) {
  const root = writeTree(scratchFolder(), {
    "shop/dbt_project.yml": { name: "shop", profile: "shop" },
    "shop/profiles.yml": { shop: { target: "dev", outputs } },
    ...files,
  });
  const env = { PATH: process.env.PATH, HOME: root, DO_NOT_TRACK: "1", ...INPUTS.env };
  return { root, settings: { projectDir: join(root, "shop"), env, vars: INPUTS.vars } };
}

const located = {
  dev: { type: "duckdb", path: "dev.duckdb" },
  prod: { type: "duckdb", path: "{{ env_var('FILE', 'default.duckdb') }}" },
};

test("dbt renders each sample as expected, and is started once for any number of polls", async () => {
  const samples = [...CERTAIN, ...ONLY_DBT];
  const dev = {
    type: "duckdb",
    samples: samples.map(([template]) => template),
    user: "{{ env_var('UNSET') }}",
  };
  const { root, settings } = project(
    { dev },
    { dbt: `#!/bin/sh\necho >> "$HOME/starts"\nexec "${DBT}" "$@"\n` },
  );
  const executable = join(root, "dbt");
  chmodSync(executable, 0o755);
  for (const SUNUP_SCHEDULED_AT of ["first", "second"]) {
    const profile = await resolveProfile({
      ...settings,
      executable,
      env: { ...settings.env, SUNUP_SCHEDULED_AT },
    });
    expect(profile.connection.samples).toEqual(samples.map(([, value]) => value));
    expect(profile.unrendered).toEqual({ user: "needs the environment variable UNSET, which is not set" });
  }
  expect(readFileSync(join(root, "starts"), "utf8")).toBe("\n");
});

test("a wrapper's own variables and flags count", async () => {
  const { root, settings } = project(located, {
    dbt: `#!/bin/sh\nFILE=wrapped exec "${DBT}" "$@" --target prod\n`,
  });
  chmodSync(join(root, "dbt"), 0o755);
  expect(await resolveProfile({ ...settings, executable: join(root, "dbt") })).toMatchObject({
    target: "prod",
    connection: { path: "wrapped" },
  });
});

test.for([
  ["1.8", "dev.duckdb"],
  ["1.12", "dotenv.duckdb"],
])("with a .env above the project, dbt %s builds in %s", async ([version, path]) => {
  const { settings } = project(located, { ".env": "DBT_TARGET=prod\nNAME2=dotenv\nFILE=${NAME2}.duckdb\n" });
  const executable = join(
    await installVirtualenv(`dbt-${version}`, [...VERSIONS[version], "duckdb==2.0.1"]),
    "bin/dbt",
  );
  expect((await resolveProfile({ ...settings, executable })).connection.path).toBe(path);
});
