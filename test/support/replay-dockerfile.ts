// Stands in for `docker build` where there is no engine: it runs a Dockerfile's steps under a folder that
// plays the root. This machine's Node, Python and git play the base images, so `apt-get` steps are skipped.
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { cp, mkdir, readdir, readFile, rm, stat, symlink, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { promisify } from "node:util";
import { installTool } from "./tools.ts";

export interface ReplayedContainer {
  /** The entry point, to which the job's arguments are added. */
  command: string[];
  cwd: string;
  /** The image's own variables, PATH included. */
  env: Record<string, string>;
}

interface BuildStage {
  from: string;
  name?: string;
  steps: { verb: string; rest: string }[];
}

interface Build {
  context: string;
  stages: BuildStage[];
  secrets: Record<string, string>;
}

const IMAGE_PATH = /(?<=^|[\s"'=:])\/(?=(?:app|opt|src|run\/secrets)\b)/g;

function parse(dockerfile: string): BuildStage[] {
  const stages: BuildStage[] = [];
  for (const [, verb = "", rest = ""] of dockerfile.matchAll(/^(\S+) (.*)$/gm)) {
    const [from = "", name] = rest.split(" AS ");
    if (verb === "FROM") stages.push({ from, name, steps: [] });
    else stages.at(-1)?.steps.push({ verb, rest });
  }
  return stages;
}

const wordsOf = (rest: string): string[] => (rest.startsWith("[") ? JSON.parse(rest) : rest.split(" "));

/** Like Docker's layer cache: a stage is built again only when its steps or the files it copies change. */
async function cachedStage(name: string, build: Build): Promise<string> {
  const stage = build.stages.find((candidate) => candidate.name === name);
  if (!stage) throw new Error(`The Dockerfile has no stage ${name}`);
  const hash = createHash("sha256").update(JSON.stringify(stage));
  const add = async (path: string): Promise<void> => {
    if ((await stat(path)).isFile()) hash.update(basename(path)).update(await readFile(path));
    else for (const entry of (await readdir(path)).sort()) await add(join(path, entry));
  };
  for (const { verb, rest } of stage.steps) {
    if (verb === "COPY")
      for (const source of wordsOf(rest).slice(0, -1)) await add(join(build.context, source));
  }
  const key = hash.digest("hex").slice(0, 12);
  return installTool(
    `image-${name}-${key}`,
    [key],
    async (root) => void (await replayStage(stage, root, build)),
  );
}

async function copy(rest: string, root: string, build: Build): Promise<void> {
  const sources = wordsOf(rest);
  const target = sources.pop() ?? "";
  const [first = "", fromPath = ""] = sources;
  if (!target.startsWith("/")) throw new Error(`Can't replay COPY to the relative path ${target}`);
  if (first.startsWith("--from=")) {
    const built = join(await cachedStage(first.slice("--from=".length), build), fromPath);
    const source = fromPath === "/usr/local/bin/node" ? process.execPath : built;
    await stat(source);
    await mkdir(dirname(join(root, target)), { recursive: true });
    return symlink(source, join(root, target));
  }
  for (const source of sources) {
    const destination = join(root, target, target.endsWith("/") ? basename(source) : "");
    await cp(join(build.context, source), destination, { recursive: true });
  }
}

async function run(script: string, root: string, container: ReplayedContainer, build: Build): Promise<void> {
  const secrets = join(root, "run/secrets");
  await mkdir(secrets, { recursive: true });
  const mount = /--mount=type=secret,id=(\w+)\S* /g;
  for (const [, id = ""] of script.matchAll(mount)) {
    if (!(id in build.secrets)) throw new Error(`The build needs the secret ${id}`);
    await writeFile(join(secrets, id), build.secrets[id] ?? "");
  }
  // The machine's own variables say where its package registries are.
  const options = { cwd: container.cwd, env: { ...process.env, ...container.env }, maxBuffer: 2 ** 26 };
  await promisify(execFile)("nice", ["sh", "-c", script.replace(mount, "")], options).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  await rm(secrets, { recursive: true });
}

async function replayStage(stage: BuildStage, root: string, build: Build): Promise<ReplayedContainer> {
  const parent = build.stages.find(({ name }) => name === stage.from);
  if (!parent && !/^(node|python):/.test(stage.from)) throw new Error(`Can't replay FROM ${stage.from}`);
  const container: ReplayedContainer = parent
    ? await replayStage(parent, root, build)
    : { command: [], cwd: root, env: { PATH: `${root}/usr/local/bin:${process.env.PATH}` } };
  for (const { verb, rest } of stage.steps) {
    const rebased = rest.replace(IMAGE_PATH, () => `${root}/`);
    if (verb === "COPY") await copy(rest, root, build);
    else if (verb === "RUN") {
      if (!rest.startsWith("apt-get ")) await run(rebased, root, container, build);
    } else if (verb === "WORKDIR") {
      container.cwd = join(root, rest);
      await mkdir(container.cwd, { recursive: true });
    } else if (verb === "ENV") {
      const [name = "", value = ""] = rebased.split("=");
      container.env[name] = value.replace("$PATH", () => container.env.PATH ?? "");
    } else if (verb === "ENTRYPOINT" || verb === "CMD") container.command.push(...JSON.parse(rebased));
    else throw new Error(`Can't replay ${verb}`);
  }
  return container;
}

/** Builds `context` into the empty folder `root`, and says how to start the result. */
export async function replayDockerfile(
  context: string,
  root: string,
  secrets: Record<string, string> = {},
): Promise<ReplayedContainer> {
  const stages = parse(await readFile(join(context, "Dockerfile"), "utf8"));
  await mkdir(root, { recursive: true });
  const last = stages.at(-1);
  if (!last) throw new Error("The Dockerfile has no FROM");
  return replayStage(last, root, { context, stages, secrets });
}
