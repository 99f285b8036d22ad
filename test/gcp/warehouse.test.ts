import { generateKeyPairSync } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterEach, beforeEach, describe, expect, it, onTestFinished } from "vitest";
import { profileCredentials } from "../../functions/gcp/bigquery/profile.ts";
import { CALLER, startBigQueryStandIn } from "../stand-ins/bigquery.ts";
import { serveOnLoopback } from "../support/servers.ts";
import { bigQueryAt } from "../support/warehouses.ts";

let standIn: Awaited<ReturnType<typeof startBigQueryStandIn>>;
beforeEach(async () => {
  standIn = await startBigQueryStandIn();
});
afterEach(() => standIn.stop());

const TRANSFER = "projects/shop/locations/eu/transferConfigs/aws";

describe("running queries", () => {
  beforeEach(() => {
    standIn.jobs = [
      { id: "a", user: CALLER, labels: { dbt_invocation_id: "dead" } },
      { id: "b", user: "analyst@shop" },
      { id: "c", user: "analyst@shop", labels: { dbt_invocation_id: "laptop" } },
      { id: "d", user: CALLER, labels: { dbt_invocation_id: "dead" } },
      { id: "e", user: CALLER, labels: { dbt_invocation_id: "dead" }, state: "PENDING" },
      { id: "f", user: CALLER, labels: { dbt_invocation_id: "dead" }, state: "DONE" },
    ];
  });

  it("lists dbt's, whoever started them", async () => {
    const running = await bigQueryAt(standIn.endpoint).runningQueries.list();
    expect(running).toHaveLength(4);
    expect(running).toContainEqual({
      dbtInvocationId: "laptop",
      description: "analyst@shop is running the dbt query c",
    });
  });

  it.each(["own", "redacted"] as const)(
    "doesn't call the warehouse idle when it sees only %s jobs",
    async (sight) => {
      standIn.maySeeJobs = sight;
      await expect(bigQueryAt(standIn.endpoint).runningQueries.list()).rejects.toThrow(
        /jobs.list|resourceViewer/,
      );
    },
  );

  it.each(["own", "redacted", "all"] as const)(
    "cancels one invocation's, when it sees %s jobs",
    async (sight) => {
      standIn.maySeeJobs = sight;
      expect(await bigQueryAt(standIn.endpoint).runningQueries.cancel("dead")).toBe(3);
      expect(standIn.jobs.filter(({ state }) => state !== "DONE").map(({ id }) => id)).toEqual(["b", "c"]);
    },
  );
});

it("reads every page of a transfer's runs", async () => {
  standIn.transferRuns[TRANSFER] = [29, 31, 30].map((day) => ({
    name: `${TRANSFER}/runs/${day}`,
    runTime: `2026-01-${day}T08:00:00Z`,
    state: "FAILED",
    errorStatus: { code: 7, message: "S3 said no" },
  }));
  const runs = await bigQueryAt(standIn.endpoint).transfers.runs(TRANSFER);
  expect(runs).toHaveLength(3);
  expect(runs[2]).toMatchObject({ runTime: "2026-01-30T08:00:00Z", state: "FAILED", error: "S3 said no" });
});

it.each([
  ["a wrong key", "invalid authentication"],
  ["a 403", "Access Denied"],
  ["a 429", "rate limits"],
  ["a 500", "internal error"],
  ["a hang", "no answer within"],
  ["a cut-off body", ""],
  ["a dropped connection", ""],
  ["a page of HTML", "not JSON"],
  ["a 200 that holds an error", "Billing is off"],
] as const)("reports %s, and never as an empty answer", async (kind, cause) => {
  standIn.fault = { kind };
  const warehouse = bigQueryAt(standIn.endpoint, kind === "a hang" ? { requestLimitMs: 50 } : {}, {
    autoRetry: false,
  });
  const failure = (service) => ({
    fault: "other",
    message: expect.stringMatching(`^${service}: .*${cause}`),
  });
  await expect(warehouse.catalog.listSchemas("shop")).rejects.toMatchObject(failure("BigQuery"));
  await expect(warehouse.catalog.listContents({ database: "shop", schema: "a" })).rejects.toMatchObject(
    failure("BigQuery"),
  );
  await expect(warehouse.runningQueries.list()).rejects.toMatchObject(failure("BigQuery"));
  await expect(warehouse.query({ sql: "SELECT 1", purpose: "poll" })).rejects.toMatchObject(
    failure("BigQuery"),
  );
  await expect(warehouse.transfers.runs(TRANSFER)).rejects.toMatchObject(failure("BigQuery Data Transfer"));
});

describe("a profile's credentials", () => {
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const key = {
    client_email: "dbt@shop",
    private_key: privateKey.export({ type: "pkcs8", format: "pem" }) as string,
  };
  const logIn = (connection, projectDir = "/") =>
    profileCredentials(
      { name: "shop", target: "dev", type: "bigquery", profilesDir: "/", connection, unrendered: {} },
      projectDir,
    );

  it.each([
    ["a mapping", key],
    ["a mapping with \\n spelt out", { ...key, private_key: key.private_key.replaceAll("\n", "\\n") }],
    ["JSON", JSON.stringify(key)],
    ["base64", btoa(JSON.stringify(key))],
  ])("takes keyfile_json as %s", async (_, keyfile_json) => {
    expect(await logIn({ method: "service-account-json", keyfile_json })).toMatchObject({
      email: "dbt@shop",
      key: key.private_key,
    });
  });

  it("finds a keyfile from the project's folder, and impersonates with it", async () => {
    const folder = mkdtempSync(join(tmpdir(), "sunup-key-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    writeFileSync(join(folder, "key.json"), JSON.stringify(key));
    const connection = {
      method: "service-account",
      keyfile: "key.json",
      impersonate_service_account: "prod@shop",
    };
    expect(await logIn(connection, folder)).toMatchObject({
      targetPrincipal: "prod@shop",
      sourceClient: { email: "dbt@shop" },
    });
  });

  it("exchanges a refresh token at the profile's token_uri", async () => {
    const tokens = await serveOnLoopback(async (request, response) => {
      const form = new URLSearchParams(await text(request));
      const access_token = ["client_id", "client_secret", "refresh_token"]
        .map((field) => form.get(field))
        .join("+");
      response
        .writeHead(200, { "content-type": "application/json" })
        .end(JSON.stringify({ access_token, expires_in: 3600 }));
    });
    onTestFinished(tokens.stop);
    const secrets = {
      client_id: "id",
      client_secret: "secret",
      refresh_token: "refresh",
      token_uri: tokens.endpoint,
    };
    const client = await logIn({ method: "oauth-secrets", ...secrets });
    expect((await client.getAccessToken()).token).toBe("id+secret+refresh");
  });

  it("asks the profile's identity provider for a federated token", async () => {
    const provider = await serveOnLoopback(async (request, response) => {
      response.end(JSON.stringify({ access_token: `for ${await text(request)}` }));
    });
    onTestFinished(provider.stop);
    const client = await logIn({
      method: "external-oauth-wif",
      workload_pool_provider_path:
        "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/a/providers/b",
      token_endpoint: { type: "entra", request_url: provider.endpoint, request_data: "client_id=dbt" },
    });
    expect(await client.retrieveSubjectToken()).toBe("for client_id=dbt");
  });

  it.each([
    [{}, "has no method."],
    [{ method: "service_account" }, "Did you mean service-account?"],
    [{ method: "oauth-secrets" }, "has no token."],
    [{ method: "service-account", keyfile: '{"private_key": "hunter2"}' }, "cannot read keyfile (ENOENT)"],
    [
      { method: "service-account-json", keyfile_json: '{"private_key": hunter2' },
      "is not a service account's JSON key",
    ],
  ])("refuses %j without repeating a secret", async (connection, reason) => {
    const { message } = await logIn(connection).catch((error) => error);
    expect(message).toContain(reason);
    expect(message).not.toContain("hunter2");
  });
});

describe("table versions", () => {
  const table = { type: "TABLE", creationTime: "1000", lastModifiedTime: "2000", numRows: "3" };
  const read = (...names) =>
    bigQueryAt(standIn.endpoint).versions.read(
      names.map((name) => ({ database: "shop", schema: "raw", name })),
    );

  it("follows the change time, and starts no query", async () => {
    standIn.tables = { before: table, after: { ...table, lastModifiedTime: "2001" } };
    const [before, after] = await read("before", "after");
    expect(before).toMatchObject({ state: "known", rows: 3 });
    expect(after.version).not.toBe(before.version);
    expect(standIn.requests.map(({ method }) => method)).toEqual(["GET", "GET"]);
  });

  it("has none for a table that is streamed into, external or denied", async () => {
    standIn.tables = {
      streamed: { ...table, streamingBuffer: {} },
      external: { ...table, type: "EXTERNAL" },
    };
    standIn.fault = { kind: "a 403", path: /denied/ };
    const unknown = { state: "unknown", reason: expect.any(String) };
    expect(await read("streamed", "external", "denied", "gone")).toEqual([
      unknown,
      unknown,
      unknown,
      { state: "absent" },
    ]);
  });
});
