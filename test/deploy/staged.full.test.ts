import { execFile } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { cloudFunctions } from "../../cli/deploy/pipeline.ts";
import { stageFunctions } from "../../cli/deploy/stage-functions.ts";
import { stageImage } from "../../cli/deploy/stage-image.ts";
import { replayDockerfile } from "../support/replay-dockerfile.ts";
import { config, dbtProject, projectIn, scratchFolder, writeTree } from "./support.ts";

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

test("the Dockerfile's steps give a dbt that parses the project with its local and private packages", async () => {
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
    ...dbtProject("the data/shop"),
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
      { env: { REMOTES: remotes }, image: { build_secrets: { DBT_ENV_SECRET_GIT: "git" } } },
      { dbt: { project_dir: "shop" } },
    ),
  });
  const [context, root] = [scratchFolder(), scratchFolder()];
  await stageImage(await projectIn(join(source, "the data")), context);
  const { command, cwd, env } = await replayDockerfile(context, root, { DBT_ENV_SECRET_GIT: token });

  await expect(run("grep", ["-r", token, root])).rejects.toMatchObject({ code: 1 });
  const library = join(root, "opt/dbt/lib", readdirSync(join(root, "opt/dbt/lib"))[0], "site-packages");
  expect(existsSync(join(library, "dbt/task/__pycache__"))).toBe(true);
  expect(existsSync(join(cwd, "sunup.yml"))).toBe(true);

  // The build's secret is gone by now, as it is in the job.
  await run("dbt", ["parse"], { cwd: join(cwd, "shop"), env: { ...env, HOME: root, REMOTES: remotes } });
  await expect(run(command[0], [...command.slice(1), "{}"], { cwd, env })).rejects.toSatisfy(
    ({ stdout, stderr }) => `${stdout}${stderr}`.includes("SUNUP_PROJECT is not set"),
  );
});
