import { chmodSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { describeRelease } from "../../cli/deploy/stage-image.ts";
import { buildConfig } from "../../infra/image.ts";
import {
  config,
  dbtProject,
  PROD,
  profiles,
  projectIn,
  repository,
  scratchFolder,
  writeTree,
} from "./support.ts";

const KEY = `{"private_key": "-----BEGIN ${"PRIVATE"} KEY-----\\nAAAAAAAAAAAA"}`;

async function releaseOf(folder: string, env = {}) {
  const release = await describeRelease(await projectIn(folder, env));
  const app = [...release.files.keys()]
    .filter((name) => name.startsWith("app/"))
    .map((name) => name.slice(4));
  return { ...release, app: app.sort(), text: (name) => (release.files.get(name) as { text: string })?.text };
}

test("secrets, history, generated and ignored files stay out", async () => {
  const unwanted = [
    ".env",
    "ci/.env.prod",
    ".git/config",
    "gha-creds-1.json",
    "ci/profiles.yml",
    ".sunup/runs/a.json",
  ];
  unwanted.push(
    "target/manifest.json",
    "logs/dbt.log",
    "env/pyvenv.cfg",
    "shop.duckdb",
    "scratch/a.sql",
    "seeds/big.csv",
    "notes.txt",
  );
  const folder = repository({
    ...Object.fromEntries(unwanted.map((name) => [name, "x"])),
    "keys/innocent.json": KEY,
    ".gitignore": "scratch/\r\n*.csv\r\n!.env\r\n",
    "seeds/.gitignore": "!countries.csv",
    "seeds/countries.csv": "code",
    "models/logs/events.sql": "select 1",
    "sunup.yml": config({ image: { exclude: "*.txt" } }),
  });
  symlinkSync(join(folder, ".env"), join(folder, "settings"));
  const release = await releaseOf(folder);
  expect(release.app).toEqual([
    ...[".gitignore", "dbt_project.yml", "models/logs/events.sql", "models/orders.sql", "profiles.yml"],
    ...["seeds/.gitignore", "seeds/countries.csv", "sunup.yml"],
  ]);
  expect(release.notes).toEqual([expect.stringContaining("innocent.json holds a credential")]);
});

test("the profile is cut down to the cloud's target, wherever it was", async () => {
  const home = writeTree(scratchFolder(), { "profiles.yml": profiles() });
  const release = await releaseOf(
    repository({
      "sunup.yml": config({}, { dbt: { project_dir: ".", profiles_dir: home, executable: "/my/dbt" } }),
    }),
  );
  expect(parse(release.text("app/profiles.yml"))).toEqual({
    shop: { target: "prod", outputs: { prod: PROD } },
  });
  expect(release.stored.config).toEqual({
    dbt: { project_dir: ".", profiles_dir: ".", target: "prod" },
    cloud: {
      project: "acme-data",
      warehouse: { project: "acme-data", dataset: "analytics", location: "EU" },
    },
  });
  expect(release.faults).toEqual([]);
});

test.each([
  [{ ...PROD, keyfile_json: { private_key: "hunter2" } }, "holds a secret in keyfile_json.private_key"],
  [{ ...PROD, keyfile: "/home/me/key.json" }, "cloud.secret_files"],
  [{ ...PROD, dataset: "{{ env_var('ONLY_HERE') }}" }, "ONLY_HERE, which is not set"],
  [{ type: "duckdb" }, "would be lost when each job ends"],
  [{ type: "snowflake" }, "The image needs dbt's snowflake adapter"],
  [null, 'has no target "prod"'],
])("a target that can't work in the cloud is a fault: %j", async (prod, fault) => {
  const release = await releaseOf(repository({ "profiles.yml": profiles(prod) }), { ONLY_HERE: "x" });
  expect(release.faults).toEqual([expect.stringContaining(fault)]);
  expect(JSON.stringify([release.faults, ...release.files.values()])).not.toContain("hunter2");
});

test("a target may use the cloud's variables, secrets and key files", async () => {
  const prod = {
    ...PROD,
    dataset: "{{ env_var('SCHEMA') }}",
    token: "{{ env_var('T') }}",
    keyfile: "/keys/bq.json",
  };
  const cloud = { env: { SCHEMA: "marts" }, secrets: { T: "t" }, secret_files: { "/keys/bq.json": "key" } };
  const release = await releaseOf(repository({ "profiles.yml": profiles(prod), "sunup.yml": config(cloud) }));
  expect(release).toMatchObject({ faults: [], warehouse: { dataset: "marts" } });
});

test("a key that sunup's own clients would pick up is a fault", async () => {
  const cloud = {
    env: { GOOGLE_APPLICATION_CREDENTIALS: "/keys/bq.json" },
    secret_files: { "/keys/bq.json": "key" },
  };
  const { faults } = await releaseOf(repository({ "sunup.yml": config(cloud) }));
  expect(faults).toEqual([expect.stringContaining("the target's keyfile")]);
});

test("a monorepo brings its local packages, and the rest only on request", async () => {
  const root = writeTree(scratchFolder(), {
    ...dbtProject("data/shop"),
    "data/shop/packages.yml": { packages: [{ local: "../../libs/macros" }] },
    "data/shop/dbt_packages/old/a.sql": "x",
    "data/shop/sunup.yml": config(),
    "libs/macros/dbt_project.yml": { name: "macros" },
    "web/index.html": "x",
  });
  const release = await releaseOf(join(root, "data/shop"));
  expect(release.app.filter((name) => !name.startsWith("data/") || name.includes("old"))).toEqual([
    "libs/macros/dbt_project.yml",
  ]);
  expect(release.recipe).toMatchObject({
    configDir: "data/shop",
    projectDir: "data/shop",
    hasPackages: true,
  });
  writeTree(root, { "data/shop/sunup.yml": config({ image: { context: "../.." } }) });
  expect((await releaseOf(join(root, "data/shop"))).app).toContain("web/index.html");
});

test("a link that leaves the context is refused", async () => {
  const folder = repository();
  symlinkSync(scratchFolder(), join(folder, "models/shared"));
  await expect(releaseOf(folder)).rejects.toThrow("Widen cloud.image.context");
});

test("the id follows content and the executable bit, not the folder", async () => {
  const idOf = async (folder) => (await releaseOf(folder)).stored.id;
  const folder = repository({ "target/a.json": "1" });
  const id = await idOf(repository());
  expect(await idOf(folder)).toBe(id);
  chmodSync(join(folder, "models/orders.sql"), 0o755);
  expect(await idOf(folder)).not.toBe(id);
  expect(await idOf(repository({ "models/orders.sql": "select 2" }))).not.toBe(id);
});

test.each([
  [{ "requirements.txt": "pandas\n# dbt-bigquery" }, { kind: "pinned" }],
  [{ "requirements.txt": "dbt-bigquery==1.9.0" }, { file: "requirements.txt", copy: ["requirements.txt"] }],
  [{ "requirements.txt": "-r base.txt\ndbt_bigquery" }, { copy: ["."] }],
  [
    { "requirements.txt": "dbt-bigquery", "uv.lock": 'name = "dbt-bigquery"', "pyproject.toml": "" },
    { copy: ["uv.lock", "pyproject.toml"] },
  ],
])("finds the project's own dbt in %j", async (files, source) => {
  expect((await releaseOf(repository(files))).recipe.dbt).toMatchObject(source);
});

test("the user's Dockerfile is built first, and ours goes on top", async () => {
  const cloud = { image: { dockerfile: "ci/Dockerfile", build_secrets: { TOKEN: "git" } } };
  const { recipe, text } = await releaseOf(
    repository({ "ci/Dockerfile": "FROM x", "sunup.yml": config(cloud) }),
  );
  expect(text("Dockerfile")).toContain("FROM sunup-base\n");
  expect(text("Dockerfile")).not.toContain("pip install");
  expect(buildConfig(recipe, "image:1", "p")).toMatchObject({
    steps: [
      {
        args: ["build", "--tag=sunup-base", "--secret=id=TOKEN,env=TOKEN", "--file=app/ci/Dockerfile", "app"],
      },
      { args: ["build", "--tag=image:1", "--secret=id=TOKEN,env=TOKEN", "."] },
    ],
    availableSecrets: {
      secretManager: [{ env: "TOKEN", versionName: "projects/p/secrets/git/versions/latest" }],
    },
  });
});

test.each([
  [
    '[project]\ndependencies = ["dbt-bigquery"]\n[dependency-groups]\nci = ["dbt-bigquery"]',
    "-r pyproject.toml\n",
  ],
  [
    '[dependency-groups]\ndev = ["dbt-bigquery"]\n# x = ["dbt-bigquery"]\n"my-dbt" = [\n  "a[b]",\n  "dbt_bigquery>=1",\n]',
    "--no-editable --group my-dbt\n",
  ],
  [
    '[project.optional-dependencies]\nbq = ["dbt-bigquery"]\n[dependency-groups]\ncore = ["dbt-core<2"]',
    "-r pyproject.toml --group core --extra bq\n",
  ],
  ['[tool.uv]\ndev-dependencies = ["dbt-bigquery"]', "--group dev\n"],
])("dbt is installed from where pyproject.toml has it: %#", async (toml, ending) => {
  expect((await releaseOf(repository({ "pyproject.toml": toml }))).text("Dockerfile")).toContain(ending);
});

test.each([
  [
    { "packages.yml": { packages: [{ git: "git@example.com:a/b.git" }] } },
    {},
    /over SSH.*https:.*build_secrets/,
  ],
  [{ "package-lock.yml": { packages: [{ git: "ssh://example.com/a" }] } }, {}, /over SSH/],
  [
    { "packages.yml": { packages: [{ git: "https://{{ env_var('GIT') }}@example.com/a" }] } },
    { secrets: { GIT: "git" } },
    /reads GIT, which the image's build would not have/,
  ],
  [
    { "models/a.sql": "select '{{ env_var('SALT', '') }}'" },
    { secrets: { SALT: "salt" } },
    /a.sql reads the secret SALT, which dbt is not given/,
  ],
  [
    { "profiles.yml": profiles({ ...PROD, project: "{{ env_var('P').split('/')[0] }}" }) },
    { env: { P: "a/b" } },
    /project uses Jinja that sunup cannot render.*cloud.warehouse.project/,
  ],
  [
    { "profiles.yml": profiles({ ...PROD, dataset: "d{{ env_var('SUNUP_RUN_DATE') }}" }) },
    {},
    /dataset changes with a job's vars or the run's date/,
  ],
])("the plan refuses what can't work: %#", async (files, cloud, fault) => {
  const { faults } = await releaseOf(repository({ ...files, "sunup.yml": config(cloud) }));
  expect(faults).toEqual([expect.stringMatching(fault)]);
});

test("the functions query where dbt builds, also through Python's string methods", async () => {
  const prod = {
    ...PROD,
    project: "{{ env_var('P').lower() }}",
    dataset: "{{ env_var('P').replace('-', '_') }}",
    location: "{{ env_var('LOC').upper() }}",
  };
  const files = { "profiles.yml": profiles(prod), "sunup.yml": config({ env: { P: "A-b-c", LOC: "eu" } }) };
  const { warehouse } = await releaseOf(repository(files));
  expect(warehouse).toMatchObject({ project: "a-b-c", dataset: "A_b_c", location: "EU" });
});

test("a target that a job's vars move is refused", async () => {
  const jobs = [{ name: "hourly", cron: "0 * * * *", vars: { p: "other" } }];
  const files = {
    "profiles.yml": profiles({ ...PROD, project: "{{ var('p', 'usual') }}" }),
    "sunup.yml": config({}, { jobs }),
  };
  expect((await releaseOf(repository(files))).faults).toEqual([
    expect.stringContaining("project changes with"),
  ]);
});
