// One `dbt build` of 300 models under Dagster and under Prefect, against plain dbt. It has no target.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execaSync } from "execa";
import { packageFile } from "../../cli/local/package-files.ts";
import { asRatio, type Benchmark, spread } from "./benchmark.ts";
import { DBT, emptyTarget, QUIET_ENV, timed } from "./night/measure.ts";
import { type BenchProject, withProject } from "./night/project.ts";

const PEERS = {
  dagster: {
    packages: ["dagster", "dagster-dbt"],
    program: `
import sys
from pathlib import Path
from dagster import materialize
from dagster_dbt import DbtCliResource, dbt_assets

@dbt_assets(manifest=Path("target/manifest.json"))
def everything(context, dbt: DbtCliResource):
    yield from dbt.cli(["build"], context=context).stream()

dbt = DbtCliResource(project_dir=".", dbt_executable=str(Path(sys.executable).with_name("dbt")))
assert materialize([everything], resources={"dbt": dbt}).success`,
  },
  prefect: {
    packages: ["prefect", "prefect-dbt"],
    program: `
from prefect import flow
from prefect_dbt import PrefectDbtRunner, PrefectDbtSettings

@flow
def everything():
    PrefectDbtRunner(settings=PrefectDbtSettings(project_dir=".", profiles_dir=".")).invoke(["build"])

everything()`,
  },
};

/** Beside the same pinned dbt. Returns its Python and the peer's version. */
function install(name: string, packages: string[]): { python: string; version: string } {
  const venv = packageFile(`.tools/${name}`);
  const python = join(venv, "bin/python");
  const stamp = join(venv, ".version");
  if (!existsSync(stamp)) {
    execaSync("python3", ["-m", "venv", venv]);
    execaSync(
      python,
      ["-m", "pip", "install", "--quiet", "--requirement", packageFile("requirements.txt"), ...packages],
      { stdio: "inherit" },
    );
    writeFileSync(
      stamp,
      execaSync(python, ["-c", `from importlib.metadata import version; print(version("${name}"))`]).stdout,
    );
  }
  return { python, version: readFileSync(stamp, "utf8").trim() };
}

function withoutTelemetry(project: BenchProject): NodeJS.ProcessEnv {
  const home = join(project.dir, "peer-home");
  mkdirSync(home, { recursive: true });
  writeFileSync(join(home, "dagster.yaml"), "telemetry: { enabled: false }\n");
  const prefect = {
    PREFECT_HOME: home,
    // On two cores, its server needs more than the default 20 seconds to start.
    PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS: "180",
    PREFECT_SERVER_ANALYTICS_ENABLED: "false",
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false",
  };
  return { ...QUIET_ENV, ...prefect, DAGSTER_HOME: home, DAGSTER_DISABLE_TELEMETRY: "1" };
}

export const run: Benchmark = (print) =>
  withProject(300, async (project) => {
    for (const [name, { packages, program }] of Object.entries(PEERS)) {
      const { python, version } = install(name, packages);
      writeFileSync(join(project.dir, `under_${name}.py`), program);
      // Both sides start from a parsed project, since a peer needs the manifest beforehand.
      emptyTarget(project);
      timed(project, DBT, ["parse"]);
      const plainMs = timed(project, DBT, ["build"]);
      const peerMs = timed(project, python, [`under_${name}.py`], withoutTelemetry(project));
      print(
        `${name} ${version}: ${spread([peerMs])} against ${spread([plainMs])} for plain dbt, ${asRatio(peerMs / plainMs)} times`,
      );
    }
    return [];
  });
