import { expect, test } from "vitest";
import { parse } from "yaml";
import { describeRelease } from "../../cli/deploy/stage-image.ts";
import { config, profiles, projectIn, repository } from "./support.ts";

const POSTGRES = { type: "postgres", host: "db", port: 5432, user: "dbt", dbname: "shop", schema: "marts" };
const releaseOf = async (files) => describeRelease(await projectIn(repository(files)));
const everything = (release) => JSON.stringify([release.faults, release.stored, ...release.files.values()]);

test("the properties of a model named profiles enter the image, and no copy of dbt's profiles does", async () => {
  const wanted = {
    "models/profiles.yml": "version: 2\nmodels: # people\n\n  - name: profiles\n",
    "models/crm/profiles.yml": { sources: [{ name: "crm", meta: { outputs: 1 } }] },
    "models/_profiles.yaml": { models: [{ name: "profiles" }] },
    "scripts/load_profiles.yml": { table: "profiles" },
  };
  const unwanted = {
    "profiles.yml.bak": profiles(),
    "ci/profiles_old.yaml": profiles(),
    "other/profiles.yml": { metrics: profiles().shop },
    ".pgpass": "db:5432:shop:dbt:hunter2",
  };
  const { files } = await releaseOf({ ...wanted, ...unwanted });
  expect(Object.keys({ ...wanted, ...unwanted }).filter((name) => files.has(`app/${name}`))).toEqual(
    Object.keys(wanted),
  );
});

test.each([
  [{ password: "{{ env_var('PW', 'hunter2') }}" }, "password"],
  [{ pass: '{{ env_var("PW", default="hunter2") | trim }}' }, "pass"],
  [{ password: "{{ env_var('PW', env_var('OTHER', 'hunter2')) }}" }, "password"],
  [{ PWD: "hunter2" }, "PWD"],
  [{ secrets: [{ secret: "hunter2" }] }, "secrets.0.secret"],
  [{ url: "postgres://dbt:hunter2@{{ env_var('HOST', 'db') }}/shop" }, "url"],
])("a secret that is written in the target stops the deploy: %j", async (fields, field) => {
  const release = await releaseOf({ "profiles.yml": profiles({ ...POSTGRES, ...fields }) });
  expect(release.faults).toEqual([expect.stringContaining(`holds a secret in ${field}.`)]);
  expect(everything(release)).not.toContain("hunter2");
});

test("a password's default is left out where the cloud sets its variable", async () => {
  const prod = { ...POSTGRES, user: "{{ env_var('PW_USER', 'dbt') }}", token: "{{ env_var('T', '') }}" };
  const release = await releaseOf({
    "profiles.yml": profiles({ ...prod, password: "{{ env_var('PW', 'hunter2') }}" }),
    "sunup.yml": config({ secrets: { PW: "pw" } }),
  });
  expect(release).toMatchObject({ faults: [], warehouse: { connection: { password: { secret: "PW" } } } });
  const { text } = release.files.get("app/profiles.yml") as { text: string };
  expect(parse(text).shop.outputs.prod).toEqual({ ...prod, password: "{{ env_var('PW') }}" });
  expect(everything(release)).not.toContain("hunter2");
});

test.each([
  ["packages.yml", { git: "https://ann:hunter2@example.com/a.git" }, true],
  ["package-lock.yml", { git: "https://ghp_hunter2@example.com/a.git" }, true],
  ["dependencies.yml", { tarball: "https://ann:hunter2@example.com/a.tgz" }, true],
  ["packages.yml", { git: "https://ann:{{ env_var('GIT') }}@example.com/a.git" }, false],
  ["packages.yml", { git: "https://acme@example.com:8443/a.git" }, false],
])("a secret in a package's address stops the deploy: %s %j", async (file, entry, isSecret) => {
  const release = await releaseOf({
    [file]: { packages: [entry] },
    "sunup.yml": config({ image: { build_secrets: { GIT: "git" } } }),
  });
  expect(release.faults).toEqual(
    isSecret ? [expect.stringContaining(`${file} has a password or token`)] : [],
  );
  expect(release.files.has(`app/${file}`)).toBe(!isSecret);
  expect(everything(release)).not.toContain("hunter2");
});
