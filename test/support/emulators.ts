// The emulators of Google Cloud's services. Each is installed when first needed and listens on a free port.
import { spawnSync } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { PINNED_ADAPTERS, PINNED_DBT_CORE } from "../../infra/image.ts";
import { freePort, type Server, startProgram } from "./servers.ts";
import { installTool, installVirtualenv, runQuietly } from "./tools.ts";

export type Emulator = Server;

const BQEMULATOR = [
  "bqemulator==1.4.0",
  "duckdb==1.5.5",
  "numpy==2.4.6",
  // Without these two, it downloads DuckDB's extensions each time it starts.
  "duckdb-extensions==1.5.5",
  "duckdb-extension-spatial==1.5.5",
];
const FAKE_GCS_SERVER = "github.com/fsouza/fake-gcs-server@v1.56.1";

/** The path of a `dbt` that has the BigQuery adapter. */
export async function installDbtBigQuery(): Promise<string> {
  return join(
    await installVirtualenv("dbt-bigquery", [PINNED_DBT_CORE, PINNED_ADAPTERS.bigquery as string]),
    "bin/dbt",
  );
}

/** bqemulator, in memory. It accepts any project id. */
export async function startBigQuery(): Promise<Emulator> {
  const venv = await installVirtualenv("bqemulator", BQEMULATOR, (folder) =>
    runQuietly(
      join(folder, "bin/python"),
      ["-c", "import duckdb_extensions; duckdb_extensions.import_extension('spatial')"],
      { HOME: folder },
    ),
  );
  const port = await freePort();
  return startProgram({
    command: join(venv, "bin/bqemulator"),
    args: `start --rest-host 127.0.0.1 --rest-port ${port} --grpc-host 127.0.0.1 --grpc-port 0`.split(" "),
    env: { PATH: process.env.PATH, HOME: venv, BQEMU_ENABLE_FORMAT_EXTENSIONS: "false" },
    cwd: venv,
    port,
    readyPath: "/healthz",
  });
}

/** Why `startStorage` can't work on this machine, or undefined when it can. */
export function whyNoStorage(): string | undefined {
  return findProgram("go") ? undefined : "fake-gcs-server is built with Go, and `go` is not on the PATH";
}

/** fake-gcs-server, in memory and with no buckets. The first call builds it, which takes minutes. */
export async function startStorage(): Promise<Emulator> {
  const folder = await installTool("fake-gcs-server", [FAKE_GCS_SERVER], (bin) =>
    // Optimising its many dependencies would double the build's time.
    runQuietly("go", ["install", "-gcflags=all=-N -l -dwarf=false", "-ldflags=-s -w", FAKE_GCS_SERVER], {
      GOBIN: bin,
    }),
  );
  const port = await freePort();
  const host = `127.0.0.1:${port}`;
  return startProgram({
    command: join(folder, "fake-gcs-server"),
    args: [
      ...`-scheme http -host 127.0.0.1 -port ${port} -backend memory -log-level error`.split(" "),
      ...["-external-url", `http://${host}`, "-public-host", host],
    ],
    env: {},
    port,
    readyPath: "/_internal/healthcheck",
  });
}

function findProgram(name: string): string | undefined {
  return (process.env.PATH ?? "")
    .split(delimiter)
    .map((folder) => join(folder, name))
    .find((path) => existsSync(path));
}

/** The launcher that `gcloud beta emulators pubsub start` runs. Calling it directly keeps gcloud off the network. */
function pubSubLauncher(): string | undefined {
  const gcloud = findProgram("gcloud");
  if (!gcloud) return undefined;
  const path = join(dirname(realpathSync(gcloud)), "../platform/pubsub-emulator/bin/cloud-pubsub-emulator");
  return existsSync(path) ? path : undefined;
}

/** Why `startPubSub` can't work on this machine, or undefined when it can. */
export function whyNoPubSub(): string | undefined {
  if (!pubSubLauncher()) {
    return "Google's Pub/Sub emulator is not installed (gcloud components install pubsub-emulator)";
  }
  return spawnSync("java", ["-version"]).status === 0 ? undefined : "Google's Pub/Sub emulator needs Java";
}

/** Google's own emulator, which speaks gRPC and REST on one port. It accepts any project id. */
export async function startPubSub(): Promise<Emulator> {
  const command = pubSubLauncher();
  if (!command) throw new Error(whyNoPubSub());
  const port = await freePort();
  return startProgram({
    command,
    args: ["--host=127.0.0.1", `--port=${port}`],
    env: { PATH: process.env.PATH, JAVA_TOOL_OPTIONS: "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC" },
    port,
    readyPath: "/",
  });
}
