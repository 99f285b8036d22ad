import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { beforeEach, describe, expect, test } from "vitest";
import { cloudFunctions } from "../../cli/deploy/pipeline.ts";
import { stageFunctions } from "../../cli/deploy/stage-functions.ts";
import { stageImage } from "../../cli/deploy/stage-image.ts";
import { PINNED_ADAPTERS, PINNED_DBT_CORE } from "../../infra/image.ts";
import { buildImage, whyNoBuildah } from "../support/buildah.ts";
import { installUv } from "../support/tools.ts";
import { config, dbtProject, profiles, projectIn, scratchFolder, writeTree } from "./support.ts";

const run = promisify(execFile);

test("the function source installs and registers every function in an empty folder", async () => {
  const cwd = scratchFolder();
  stageFunctions(cwd);
  await run("npm", ["ci", "--ignore-scripts", "--no-audit", "--prefer-offline"], { cwd });
  expect(existsSync(join(cwd, "node_modules/@duckdb"))).toBe(false);

  const script = `
    import { readFileSync } from "node:fs";
    import { getFunction } from "@google-cloud/functions-framework/testing";
    const { main, dependencies } = JSON.parse(readFileSync("package.json"));
    await import("./" + main);
    for (const name of Object.keys(dependencies)) await import(name);
    console.log(JSON.stringify(process.argv.slice(1).filter((name) => !getFunction(name))));`;
  const names = cloudFunctions({ project: "p", region: "r", name: "n" }).map(({ entryPoint }) => entryPoint);
  const { stdout } = await run(
    process.execPath,
    ["--input-type=module", "-e", script, ...names, "no-such-function"],
    { cwd },
  );
  expect(JSON.parse(stdout)).toEqual(["no-such-function"]);
});

// dbt-postgres is the smallest adapter. The rehearsal builds the image with dbt-bigquery.
describe("the built image", { timeout: 1_500_000 }, () => {
  const DBT = [PINNED_DBT_CORE, PINNED_ADAPTERS.postgres];
  const PROJECT = '[project]\nname = "shop"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = []\n';
  const target = { type: "postgres", host: "127.0.0.1", port: 1, user: "u", dbname: "d", schema: "s" };
  const postgres = profiles({ ...target, password: "{{ env_var('PW', '') }}" });
  const shop = (files) =>
    writeTree(scratchFolder(), {
      ...dbtProject(),
      "profiles.yml": postgres,
      "sunup.yml": config(),
      ...files,
    });

  async function build(folder, options = {}) {
    const context = scratchFolder();
    await stageImage(await projectIn(folder), context);
    return buildImage(context, options);
  }

  beforeEach(({ skip }) => {
    const obstacle = whyNoBuildah();
    skip(obstacle !== undefined, obstacle);
  });

  test("from a requirements file, parses a project with vars and local and private packages", async () => {
    const token = "token-for-the-private-package";
    // The token is part of the repository's address, as it is for a private one on GitHub.
    const remotes = scratchFolder();
    const remote = writeTree(join(remotes, token), {
      "dbt_project.yml": { name: "private" },
      "macros/b.sql": "{% macro b() %}2{% endmacro %}",
    });
    const identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
    for (const args of ["init -b main", "add .", "commit -m first", "tag v1"])
      await run("git", [...identity, ...args.split(" ")], { cwd: remote });

    const source = writeTree(scratchFolder(), {
      "the data/shop/requirements.txt": DBT.join("\n"),
      "the data/shop/profiles.yml": postgres,
      "the data/shop/dbt_project.yml": {
        ...{ name: "shop", profile: "shop" },
        models: {
          "+tags": ["{{ var('team') }}", "{{ env_var('SUNUP_RUN_DATE') }}", "{{ env_var('SALT') }}"],
        },
      },
      "the data/shop/models/orders.sql": "select {{ shared.a() }} + {{ private.b() }} as id",
      "the data/shop/packages.yml": {
        packages: [
          { local: "../../shared" },
          { git: "file://{{ env_var('REMOTES') }}/{{ env_var('DBT_ENV_SECRET_GIT') }}", revision: "v1" },
        ],
      },
      "shared/dbt_project.yml": { name: "shared" },
      "shared/macros/a.sql": "{% macro a() %}1{% endmacro %}",
      "the data/sunup.yml": config(
        {
          env: { REMOTES: remotes },
          secrets: { SALT: "salt" },
          image: { build_secrets: { DBT_ENV_SECRET_GIT: "git" } },
        },
        { dbt: { project_dir: "shop", vars: { team: "it's $HOME" }, env: { SALT: "${SALT}" } } },
      ),
    });
    const image = await build(join(source, "the data"), {
      secrets: { DBT_ENV_SECRET_GIT: token },
      volumes: [remotes],
    });

    expect(await image.shell(`grep -rl ${token} /app /opt /root /tmp /run; echo $?`)).toBe("1\n");
    await image.shell("test -f sunup.yml && test -d /opt/dbt/lib/*/site-packages/dbt/task/__pycache__");
    // The build's secret is gone by now, as it is in the job.
    await image.shell("cd shop && dbt parse --vars '{team: a}'", {
      REMOTES: remotes,
      SALT: "b",
      SUNUP_RUN_DATE: "c",
    });
    const { command, env } = image;
    await expect(run(command[0], [...command.slice(1), "{}"], { env })).rejects.toSatisfy(
      ({ stdout, stderr }) => `${stdout}${stderr}`.includes("SUNUP_PROJECT is not set"),
    );
  });

  test("from a dependency group, has dbt and nothing of another group", async () => {
    const groups = `[dependency-groups]\nlint = ["cowsay"]\nwarehouse = ${JSON.stringify(DBT)}\n`;
    const image = await build(shop({ "pyproject.toml": PROJECT + groups }));
    await image.shell("test ! -e /opt/dbt/bin/cowsay && dbt parse");
  });

  test("from a uv.lock, has the dbt of an extra", async () => {
    const extras = `[project.optional-dependencies]\nwarehouse = ${JSON.stringify(DBT)}\n`;
    const folder = shop({ "pyproject.toml": PROJECT + extras });
    await run(await installUv(), ["lock", "--no-python-downloads"], { cwd: folder });
    expect(await (await build(folder)).shell("ls /opt/dbt/lib/*/site-packages")).toContain(
      "dbt_core-1.11.16",
    );
  });

  test("fails to build when the install brings no dbt", async () => {
    const folder = shop({ "requirements.txt": 'dbt-postgres; sys_platform == "win32"' });
    await expect(build(folder)).rejects.toThrow(/^The image has no working dbt with the postgres adapter/m);
  });
});
