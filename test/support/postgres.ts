// A PostgreSQL server of the test's own, on loopback. Its database is `shop`, which belongs to the login `builder`.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import pRetry from "p-retry";
import pg from "pg";
import { postgresSettings } from "../../functions/warehouse/postgres/settings.ts";
import { PostgresWarehouse } from "../../functions/warehouse/postgres/warehouse.ts";
import { PINNED_ADAPTERS, PINNED_DBT_CORE } from "../../infra/image.ts";
import { freePort } from "./servers.ts";
import { installVirtualenv } from "./tools.ts";

const DEBIAN = "/usr/lib/postgresql";
const BIN = [
  ...(existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, "bin")) : []),
  ...(process.env.PATH ?? "").split(delimiter),
].find((folder) => existsSync(join(folder, "initdb")) && existsSync(join(folder, "postgres")));

export const HAS_POSTGRES = BIN !== undefined;
export const NO_POSTGRES = "needs PostgreSQL's server, such as Debian's package postgresql";
export const PASSWORD = "s3cret 'pass'";

export async function installDbtPostgres(): Promise<string> {
  const pins = [PINNED_DBT_CORE, PINNED_ADAPTERS.postgres as string];
  return join(await installVirtualenv("dbt-postgres", pins), "bin/dbt");
}

/** The server refuses to run as root. */
function serverUser(): { uid: number; gid: number } | undefined {
  const id = (flag: string) => Number(execFileSync("id", [flag, "nobody"], { encoding: "utf8" }));
  return process.getuid?.() === 0 ? { uid: id("-u"), gid: id("-g") } : undefined;
}

export async function startPostgres() {
  // Not in the suite's temp folder, which the server's user may not enter.
  const folder = mkdtempSync("/tmp/sunup-postgres-");
  const user = serverUser();
  if (user) chownSync(folder, user.uid, user.gid);
  const options = { ...user, cwd: folder, env: { PATH: process.env.PATH }, stdio: "ignore" } as const;
  const data = join(folder, "data");
  execFileSync(
    `${BIN}/initdb`,
    ["-D", data, "-U", "admin", "-E", "UTF8", "--no-locale", "--no-sync"],
    options,
  );
  writeFileSync(
    join(data, "pg_hba.conf"),
    "host all admin 127.0.0.1/32 trust\nhostnossl all plain 127.0.0.1/32 trust\n" +
      "hostssl all plain 127.0.0.1/32 reject\nhost all all 127.0.0.1/32 scram-sha-256\n",
  );
  const certificate = join(data, "server.crt");
  const request = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=db.example -keyout data/server.key";
  execFileSync("openssl", [...request.split(" "), "-out", certificate], options);
  const port = await freePort();
  const settings = [
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "fsync=off",
    "ssl=on",
    "timezone=UTC",
  ];
  const args = ["-D", data, "-p", String(port), ...settings.flatMap((setting) => ["-c", setting])];
  const server = spawn(`${BIN}/postgres`, args, options);
  const ended = once(server, "exit");
  const kill = () => server.kill("SIGQUIT");
  process.once("exit", kill);

  const address = { host: "127.0.0.1", port };
  async function connect(more = {}) {
    const client = new pg.Client({
      ...address,
      user: "builder",
      password: PASSWORD,
      database: "shop",
      ...more,
    });
    client.on("error", () => undefined);
    await client.connect();
    return client;
  }
  async function query(sql: string, login = {}) {
    const client = await connect(login);
    const result = await client.query(sql).finally(() => client.end());
    return [result].flat().at(-1)?.rows ?? [];
  }
  const asAdmin = (sql: string, database = "shop") => query(sql, { user: "admin", database });
  await pRetry(() => asAdmin("SELECT 1", "postgres"), { retries: 600, minTimeout: 100, factor: 1 });
  await asAdmin(`CREATE ROLE builder LOGIN PASSWORD $$${PASSWORD}$$; CREATE ROLE plain LOGIN`, "postgres");
  await asAdmin("CREATE DATABASE shop OWNER builder", "postgres");

  const target = {
    type: "postgres",
    ...address,
    user: "builder",
    password: PASSWORD,
    dbname: "shop",
    schema: "analytics",
  };
  function open(fields = {}) {
    const profile = { name: "shop", target: "local", type: "postgres", profilesDir: ".", unrendered: {} };
    return new PostgresWarehouse(
      postgresSettings({ ...profile, connection: { ...target, ...fields } }, {}, "/"),
    );
  }
  return {
    ...{ target, certificate, connect, query, asAdmin, open },
    warehouse: open(),
    createSchema: async (name: string) => void (await query(`CREATE SCHEMA "${name}"`)),
    run: async (...statements: string[]) => void (await query(statements.join(";\n"))),
    async stop() {
      process.off("exit", kill);
      kill();
      await ended;
      rmSync(folder, { recursive: true });
    },
  };
}

export type TestPostgres = Awaited<ReturnType<typeof startPostgres>>;
