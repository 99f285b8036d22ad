// Builds and runs images with buildah. No image registry is used: Debian 12 with its own Python and this
// machine's Node stands in for both base images.
import { execFile, spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync } from "node:fs";
import { realpath, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { NODE_MAJOR } from "../../infra/image.ts";
import type { Container } from "../stand-ins/cloud-run.ts";
import { installTool, runQuietly, withLock } from "./tools.ts";

const BASE_IMAGES = ["python:3.12-slim-bookworm", `node:${NODE_MAJOR}-bookworm-slim`];
/** git and procps are what the Dockerfile installs. Having them here spares each run the download. */
const DEBIAN_PACKAGES = ["python3", "python3-venv", "ca-certificates", "git", "procps"];
const CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt";
/** buildah passes on the proxy variables by itself. */
const REGISTRY_VARIABLES = /^(PIP_(EXTRA_)?INDEX_URL|UV_(DEFAULT_INDEX|INDEX(_URL)?)|npm_config_registry)$/i;

/** Under the suite's temp folder, so that its tests share layers and nothing piles up. */
const storage = (): string => join(tmpdir(), "sunup-images");
const storageFlags = (): string[] => [
  `--root=${join(storage(), "root")}`,
  `--runroot=${join(storage(), "run")}`,
  "--storage-driver=overlay",
];
/** In a mount namespace of its own, even a buildah that is killed leaves nothing mounted. */
const buildahCommand = (): string[] => ["unshare", "--mount", "buildah", ...storageFlags()];

async function buildah(args: string[], env: Record<string, string> = {}): Promise<string> {
  const options = { env: { ...process.env, ...env }, maxBuffer: 2 ** 26 };
  const { stdout } = await promisify(execFile)("nice", [...buildahCommand(), ...args], options).catch(
    (error) => {
      throw new Error(`${error.stdout}\n${error.message}`);
    },
  );
  return stdout.trim();
}

export function whyNoBuildah(): string | undefined {
  if (process.platform !== "linux" || process.getuid?.() !== 0)
    return "building an image needs root on Linux";
  const missing = ["buildah", "mmdebstrap"].find((program) => spawnSync(program, ["--version"]).error);
  if (missing) return `${missing} is not installed`;
  mkdirSync(storage(), { recursive: true });
  const [command = "", ...args] = buildahCommand();
  const { status, stderr } = spawnSync(command, [...args, "images"], { encoding: "utf8" });
  return status === 0 ? undefined : `buildah can't mount layers here: ${stderr?.trim()}`;
}

async function debianArchive(): Promise<string> {
  const folder = await installTool("debian", ["bookworm", ...DEBIAN_PACKAGES], async (into) => {
    const sources = "/etc/apt/sources.list.d/debian.sources";
    const isBookworm = spawnSync("grep", ["-q", "bookworm", sources]).status === 0;
    await runQuietly("unshare", [
      ...["--mount", "mmdebstrap", "--variant=apt", `--include=${DEBIAN_PACKAGES.join(",")}`],
      ...['--aptopt=Acquire::Retries "5"', "--dpkgopt=force-unsafe-io"],
      ...["bookworm", join(into, "root.tar"), ...(isBookworm ? [sources] : [])],
    ]);
  });
  return join(folder, "root.tar");
}

async function makeBaseImages(): Promise<void> {
  const archive = await debianArchive();
  const container = await buildah(["from", "scratch"]);
  const npm = await realpath(spawnSync("sh", ["-c", "command -v npm"], { encoding: "utf8" }).stdout.trim());
  await buildah(["add", container, archive, "/"]);
  await buildah(["copy", container, process.execPath, "/usr/local/bin/node"]);
  await buildah(["copy", container, join(npm, "../.."), "/usr/local/lib/npm"]);
  await buildah(["copy", container, process.env.SSL_CERT_FILE ?? CERTIFICATES, "/etc/machine.crt"]);
  const link = ["ln", "-s", "../lib/npm/bin/npm-cli.js", "/usr/local/bin/npm"];
  await buildah(["run", "--isolation=chroot", container, "--", ...link]);
  const variables = [
    "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    ...["SSL_CERT_FILE", "PIP_CERT", "NODE_EXTRA_CA_CERTS"].map((name) => `${name}=/etc/machine.crt`),
    ...["UV_HTTP_TIMEOUT=180", "PIP_DEFAULT_TIMEOUT=180"],
    ...Object.entries(process.env).flatMap(([name, value]) =>
      REGISTRY_VARIABLES.test(name) ? `${name}=${value}` : [],
    ),
  ];
  await buildah(["config", ...variables.map((variable) => `--env=${variable}`), container]);
  const id = await buildah(["commit", "--quiet", "--rm", container]);
  await buildah(["tag", id, ...BASE_IMAGES.map((name) => `docker.io/library/${name}`)]);
}

/** Each start gets a fresh container, and the variables of the process that starts it. */
const START = `
buildah=(buildah "\${@:1:3}"); image=$4; shift 4
for name in $(compgen -e); do
  case $name in PATH|HOME|TMPDIR|PWD|SHLVL) ;; *) variables+=("--env=$name=\${!name}") ;; esac
done
container=$("\${buildah[@]}" from --pull-never --name "job-$$-$RANDOM" "$image") || exit
"\${buildah[@]}" run --isolation=chroot "\${variables[@]}" "$container" -- "$@"
code=$?
"\${buildah[@]}" rm "$container" >/dev/null
exit $code`;

export interface BuiltImage extends Container {
  /** Runs a shell line in a fresh container, and gives what it printed. */
  shell(line: string, env?: Record<string, string>): Promise<string>;
}

/** `volumes` are folders of this machine that the build sees at the same path. */
export async function buildImage(
  context: string,
  { secrets = {}, volumes = [] }: { secrets?: Record<string, string>; volumes?: string[] } = {},
): Promise<BuiltImage> {
  const name = `localhost/sunup-${randomUUID()}`;
  mkdirSync(storage(), { recursive: true });
  // One at a time, so that a build finds the layers of the one before.
  await withLock(join(storage(), "lock"), async () => {
    const stamp = join(storage(), "has-base-images");
    if (!existsSync(stamp)) await makeBaseImages().then(() => writeFile(stamp, ""));
    const flags = [
      ...Object.keys(secrets).map((id) => `--secret=id=${id},env=${id}`),
      ...volumes.map((folder) => `--volume=${folder}:${folder}:ro`),
    ];
    await buildah(
      ["bud", "--isolation=chroot", "--pull-never", "--layers", `--tag=${name}`, ...flags, context],
      secrets,
    );
  });
  const { config } = JSON.parse(await buildah(["inspect", "--type=image", name])).OCIv1;
  const start = ["--mount", "bash", "--norc", "-c", START, "start", ...storageFlags(), name];
  const env = { PATH: process.env.PATH };
  return {
    command: ["unshare", ...start, ...config.Entrypoint],
    cwd: "/",
    env,
    async shell(line, variables = {}) {
      const options = { env: { ...env, ...variables } };
      const running = promisify(execFile)("unshare", [...start, "sh", "-c", line], options);
      const { stdout } = await running.catch((error) => {
        throw new Error(`${line} failed:\n${error.stdout}${error.stderr}`);
      });
      return stdout;
    },
  };
}
