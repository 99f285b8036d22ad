// The release's image: sunup, dbt, the project and its packages. Its context has sunup/, app/ and build-env.sh.
import { posix } from "node:path";
import { shellLine } from "../functions/lib/text.ts";

export const NODE_MAJOR = 24;
export const PINNED_DBT_CORE = "dbt-core==1.11.16";
/** For a project that has no requirements file. */
export const PINNED_ADAPTERS: Record<string, string> = {
  bigquery: "dbt-bigquery==1.12.1",
  postgres: "dbt-postgres==1.11.0",
};
export const PINNED_DBT_METABASE = "dbt-metabase==1.7.5";
export const SITE_ENTRY = "/opt/sunup/dist/site.js";

const UV = "/opt/uv/bin/uv";
const UV_VERSION = "0.13.15";
const PIP_INSTALL = `${UV} pip install --python /opt/dbt --compile-bytecode --link-mode copy --no-editable`;
/** What the user's own Dockerfile is built as. */
const OWN_BASE_TAG = "sunup-base";

/** The dependency groups and extras that dbt is in. */
export interface OptionalParts {
  groups: string[];
  extras: string[];
  /** The pyproject.toml has only groups, and no project that uv could install. */
  hasNoProject?: boolean;
}

const flags = (flag: string, names: string[]): string =>
  names.map((name) => ` ${shellLine([flag, name])}`).join("");

/** How each kind of lock file is turned into a requirements file. */
export const LOCK_EXPORTS: Record<string, { needs: string; command(parts: OptionalParts): string }> = {
  "uv.lock": {
    needs: "pyproject.toml",
    command: ({ groups, extras }) =>
      `${UV} export --frozen --no-emit-project --no-editable --no-hashes${flags("--group", groups)}${flags("--extra", extras)}`,
  },
  "poetry.lock": {
    needs: "pyproject.toml",
    command: ({ extras }) =>
      `${UV} tool run --with poetry-plugin-export poetry export --all-groups --without-hashes${flags("--extras", extras)}`,
  },
  "Pipfile.lock": {
    needs: "Pipfile",
    command: ({ groups }) => `${UV} tool run pipenv requirements${groups.length > 0 ? " --dev" : ""}`,
  },
};

/** Paths are relative to app/. */
export type DbtSource =
  | { kind: "pinned" }
  /** `copy` lists what the install reads: the file and its companion, or "." when it points at other files. */
  | { kind: "requirements"; file: string; copy: string[]; optional?: OptionalParts }
  | { kind: "dockerfile"; file: string; context: string };

export interface ImageRecipe {
  python: string;
  /** The type of the cloud's target. */
  adapter: string;
  dbt: DbtSource;
  configDir: string;
  projectDir: string;
  hasPackages: boolean;
  needsDbtMetabase: boolean;
  /** Each variable with its secret's name. */
  buildSecrets: Record<string, string>;
}

/** A mounted secret is there for this one command, and is in no layer. */
function runWithSecrets({ buildSecrets }: ImageRecipe, commands: string[]): string {
  const names = Object.keys(buildSecrets);
  const mounts = names.map((name) => `--mount=type=secret,id=${name},required=true `).join("");
  const exports = names.map((name) => `export ${name}="$(cat /run/secrets/${name})"`);
  return `RUN ${mounts}${[...exports, ...commands].join(" && ")}`;
}

function installDbt(recipe: ImageRecipe): string[] {
  const { dbt } = recipe;
  if (dbt.kind !== "requirements")
    return [`RUN ${PIP_INSTALL} ${PINNED_DBT_CORE} ${PINNED_ADAPTERS[recipe.adapter] ?? ""}`];
  const { dir, base } = posix.parse(dbt.file);
  const lock = LOCK_EXPORTS[base];
  const parts = dbt.optional ?? { groups: [], extras: [] };
  return [
    ...dbt.copy.map((path) => `COPY ${JSON.stringify([posix.join("app", path), posix.join("/src", path)])}`),
    `WORKDIR ${posix.join("/src", dir)}`,
    runWithSecrets(
      recipe,
      lock
        ? [`${lock.command(parts)} > locked.txt`, `${PIP_INSTALL} -r locked.txt`]
        : [
            `${PIP_INSTALL}${flags("-r", parts.hasNoProject ? [] : [base])}${flags("--group", parts.groups)}${flags("--extra", parts.extras)}`,
          ],
    ),
  ];
}

function baseWithDbt(recipe: ImageRecipe): string[] {
  // Python's image ships its standard library uncompiled, which every start of dbt would pay for.
  const compile = 'python3 -c "import compileall; compileall.compile_path(maxlevels=20, quiet=2)"';
  if (recipe.dbt.kind === "dockerfile") {
    return [`FROM ${OWN_BASE_TAG}`, "USER root", `RUN if command -v python3; then ${compile}; fi`];
  }
  return [
    `FROM python:${recipe.python}-slim-bookworm AS base`,
    `RUN apt-get update && apt-get install --yes --no-install-recommends git procps && rm -r /var/lib/apt/lists && ${compile}`,
    "",
    "FROM base AS dbt",
    `RUN python3 -m venv /opt/uv && /opt/uv/bin/pip install uv==${UV_VERSION} && python3 -m venv --without-pip /opt/dbt`,
    ...installDbt(recipe),
    // A version that the user's own requirements chose stays.
    ...(recipe.needsDbtMetabase
      ? [`RUN test -x /opt/dbt/bin/dbt-metabase || ${PIP_INSTALL} ${PINNED_DBT_METABASE}`]
      : []),
    "",
    "FROM base",
    "COPY --from=dbt /opt/dbt /opt/dbt",
    "ENV PATH=/opt/dbt/bin:$PATH",
  ];
}

/** An install can succeed and bring no dbt, which would otherwise show only in the first run. */
function checkDbt({ adapter, dbt }: ImageRecipe): string {
  const source = dbt.kind === "pinned" ? "cloud.image.requirements" : dbt.file;
  const advice = `The image has no working dbt with the ${adapter} adapter. Add both to ${source}.`;
  const isListed = `echo "$found" | ${shellLine(["grep", "-qF", "-e", `- ${adapter}:`])}`;
  return `RUN found="$(dbt --version 2>&1)" && ${isListed} || { echo "$found"; ${shellLine(["echo", advice])}; exit 1; }`;
}

function installPackages(recipe: ImageRecipe): string[] {
  if (!recipe.hasPackages) return [];
  return [
    "COPY build-env.sh /opt/build-env.sh",
    `WORKDIR ${posix.join("/app", recipe.projectDir)}`,
    // A private package's address holds its token, and both git and dbt's log would keep it.
    runWithSecrets(recipe, [
      ". /opt/build-env.sh",
      'dbt deps --log-level-file none --vars "$SUNUP_BUILD_VARS"',
      "find /app -name .git -prune -exec rm -rf {} +",
    ]),
    // Every dbt command renders packages.yml, and fails on a variable that is not set.
    ...Object.keys(recipe.buildSecrets).map((name) => `ENV ${name}=known-only-to-the-build`),
  ];
}

export function dockerfile(recipe: ImageRecipe): string {
  return [
    `FROM node:${NODE_MAJOR}-bookworm-slim AS sunup`,
    "WORKDIR /opt/sunup",
    "COPY sunup/package.json sunup/package-lock.json /opt/sunup/",
    "RUN npm ci --omit=dev --ignore-scripts --no-audit",
    "",
    ...baseWithDbt(recipe),
    "ENV DO_NOT_TRACK=1",
    checkDbt(recipe),
    "COPY --from=sunup /usr/local/bin/node /usr/local/bin/node",
    "COPY --from=sunup /opt/sunup/node_modules /opt/sunup/node_modules",
    "COPY sunup /opt/sunup",
    "COPY app /app",
    ...installPackages(recipe),
    `WORKDIR ${posix.join("/app", recipe.configDir)}`,
    // Cloud Run's overrides replace the arguments and keep the entry point.
    'ENTRYPOINT ["node", "/opt/sunup/dist/job.js"]',
    "CMD []",
    "",
  ].join("\n");
}

/** The Cloud Build config. A plain `--tag` build could pass no secrets. */
export function buildConfig({ dbt, buildSecrets }: ImageRecipe, image: string, project: string): object {
  const secrets = Object.entries(buildSecrets);
  const step = (tag: string, ...args: string[]): object => ({
    name: "gcr.io/cloud-builders/docker",
    env: ["DOCKER_BUILDKIT=1"],
    secretEnv: secrets.map(([variable]) => variable),
    args: [
      "build",
      `--tag=${tag}`,
      ...secrets.map(([variable]) => `--secret=id=${variable},env=${variable}`),
      ...args,
    ],
  });
  const own =
    dbt.kind === "dockerfile"
      ? [step(OWN_BASE_TAG, `--file=app/${dbt.file}`, posix.join("app", dbt.context))]
      : [];
  const secretManager = secrets.map(([env, name]) => ({
    env,
    versionName: `projects/${project}/secrets/${name}/versions/latest`,
  }));
  return {
    steps: [...own, step(image, ".")],
    images: [image],
    timeout: "1800s",
    ...(secrets.length > 0 && { availableSecrets: { secretManager } }),
  };
}
