import { expect, onTestFinished, test, vi } from "vitest";
import * as z from "zod";
import { httpClient } from "../../functions/integrations/http.ts";
import { networkFailure } from "../../functions/integrations/service-error.ts";
import { systemClock } from "../../functions/ports/clock.ts";
import { serveStandIn } from "../stand-ins/service.ts";
import { freePort } from "../support/servers.ts";

const KEY = "key-0123456789";
const thing = z.object({ id: z.number() });
const GET = { path: "/things" };
const POST = { method: "POST", path: "/things", json: { name: "é" } };

async function setUp(options = {}) {
  const server = await serveStandIn([["(GET|POST) /things", () => ({ body: { id: 7 } })]]);
  onTestFinished(() => server.stop());
  const service = { name: "Acme", baseUrl: server.endpoint, headers: { "x-key": KEY }, secrets: [KEY] };
  return { server, client: httpClient({ ...service, keyName: "$ACME_KEY", backoffMs: 1, ...options }) };
}

test("sends the headers, query and body, and reads the answer", async () => {
  const { server, client } = await setUp();
  const query = [
    ["a", 1],
    ["a", "x&y"],
  ];
  expect(await client.json({ ...POST, query }, thing)).toEqual({ id: 7 });
  expect(server.requests).toMatchObject([{ json: { name: "é" }, headers: { "x-key": KEY } }]);
  expect(server.requests[0].query.getAll("a")).toEqual(["1", "x&y"]);
});

const DOUBTFUL = [
  [{ status: 500, body: "Oops" }, /^Acme answered 500 \(.*\): Oops\.$/],
  [{ body: '{"id":' }, /^Acme answered 200 with a body that is not whole JSON/],
  ["drop", /^Acme cut the connection/],
  ["cut-off", /^Acme cut the connection/],
];

test.each(DOUBTFUL)("%j is retried for a read, and never for a write", async (fault, message) => {
  const { server, client } = await setUp();
  server.fail(fault, { times: 2 });
  expect(await client.json(GET, thing)).toEqual({ id: 7 });
  server.fail(fault);
  await expect(client.json(GET, thing)).rejects.toThrow("GET /things, 3 attempts");
  const error = await client.json(POST, thing).catch((thrown) => thrown);
  expect(error).toMatchObject({
    message: expect.stringMatching(message),
    isOutcomeUnknown: true,
    isTransient: true,
  });
  expect(server.received("POST")).toHaveLength(1);
});

test.each(["hang", "stall"])("the timeout ends a %s", async (fault) => {
  const { server, client } = await setUp({ timeoutMs: 50 });
  server.fail(fault);
  await expect(client.json(GET, thing)).rejects.toThrow(
    "Acme did not answer within 50ms (GET /things, 3 attempts).",
  );
});

test("a 429 is retried even for a write, after the pause it asks for, unless that is too long", async () => {
  const sleep = vi.spyOn(systemClock, "sleep").mockResolvedValue();
  onTestFinished(() => sleep.mockRestore());
  const { server, client } = await setUp();
  server.fail({ status: 429, headers: { "retry-after": "30" } }, { times: 1 });
  expect(await client.json(POST, thing)).toEqual({ id: 7 });
  expect(sleep.mock.calls).toEqual([[30_000, undefined]]);
  server.fail({ status: 429, headers: { "retry-after": "3600" } });
  await expect(client.json(POST, thing)).rejects.toThrow("(POST /things). It asks for a pause of 1h.");
});

test("GitHub's hourly limit is a pause, and no fault of the key", async () => {
  const sleep = vi.spyOn(systemClock, "sleep").mockResolvedValue();
  const now = vi.spyOn(Date, "now").mockReturnValue(1_800_000_000_000);
  onTestFinished(() => {
    sleep.mockRestore();
    now.mockRestore();
  });
  const { server, client } = await setUp();
  const limited = (seconds, remaining = "0") => ({
    status: 403,
    headers: { "x-ratelimit-remaining": remaining, "x-ratelimit-reset": String(1_800_000_000 + seconds) },
  });
  server.fail(limited(20), { times: 1 });
  expect(await client.json(POST, thing)).toEqual({ id: 7 });
  expect(sleep.mock.calls).toEqual([[20_000, undefined]]);
  server.fail(limited(1800), { times: 1 });
  await expect(client.text(GET)).rejects.toThrow(/403 \(too many requests\).*It asks for a pause of 30m\.$/);
  server.fail(limited(1800, "4999"), { times: 1 });
  await expect(client.text(GET)).rejects.toThrow("Check $ACME_KEY");
});

test.each([
  [{ code: "EHOSTUNREACH", syscall: "connect" }, false],
  [{ code: "CERT_HAS_EXPIRED" }, false],
  [{ code: "ERR_SSL_WRONG_VERSION_NUMBER" }, false],
  [{ message: "bad port" }, false],
  [{ code: "EHOSTUNREACH", syscall: "read" }, true],
  [{ code: "ERR_SSL_DECRYPTION_FAILED_OR_BAD_RECORD_MAC" }, true],
  [{ name: "HTTPParserError" }, true],
])("after the network error %j, whether the call may have arrived is %s", (facts, isOutcomeUnknown) => {
  const error = new TypeError("fetch failed", { cause: Object.assign(new Error("Broken"), facts) });
  expect(networkFailure(error, "example.com").isOutcomeUnknown).toBe(isOutcomeUnknown);
});

test("a refused connection is retried even for a write, and is in no doubt", async () => {
  const { client } = await setUp({ baseUrl: `http://127.0.0.1:${await freePort()}` });
  await expect(client.json(POST, thing)).rejects.toMatchObject({
    message: expect.stringMatching(/could not be reached at 127.0.0.1:\d+ \(ECONNREFUSED\) .*3 attempts/),
    isOutcomeUnknown: false,
  });
});

test("a wrong key is named, not retried and not echoed, even where the quote is cut", async () => {
  const { server, client } = await setUp();
  server.fail({ status: 401, body: `${"x".repeat(290)}${KEY}${"y".repeat(50_000)}` });
  const { message } = await client.json(GET, thing).catch((thrown) => thrown);
  expect(message).toMatch(/^Acme answered 401 .*x\*{5}y+…\. Check \$ACME_KEY and its rights\.$/);
  expect(server.requests).toHaveLength(1);
});

test("a key that cannot be a header is not quoted", async () => {
  const { client } = await setUp({ headers: { "x-key": "first\nsecond" } });
  await expect(client.text(GET)).rejects.toThrow(
    /^Acme was not called: .* does not allow \(GET \/things\)\.$/,
  );
});

test("a 200 that holds an error is quoted", async () => {
  const { server, client } = await setUp();
  server.fail({ body: { error: "No seats left" } });
  await expect(client.json(GET, thing)).rejects.toThrow(/unexpected body \(at id\).*No seats left/);
});

test("a redirect is not followed, and an accepted status is handed over", async () => {
  const { server, client } = await setUp();
  server.fail({ status: 302, headers: { location: `${server.endpoint}/login?token=abc` } }, { times: 1 });
  await expect(client.text(GET)).rejects.toThrow(/moved to \S+\/login\. Redirects are not followed/);
  server.fail({ status: 404, body: "Gone" });
  expect(await client.text({ ...GET, accept: [404] })).toMatchObject({ status: 404, text: "Gone" });
  expect(server.requests).toHaveLength(2);
});

test("an answer past the limit is refused", async () => {
  const { server, client } = await setUp();
  server.fail({ body: "x".repeat(33 * 2 ** 20) });
  await expect(client.text(GET)).rejects.toThrow("Acme answered with more than 32 MB (GET /things).");
});

test("the signal ends a call in flight", async () => {
  const stop = new AbortController();
  const { server, client } = await setUp({ signal: stop.signal, timeoutMs: 600_000 });
  server.fail("hang");
  const pending = client.text(POST);
  await server.reached("POST");
  stop.abort();
  await expect(pending).rejects.toMatchObject({
    message: expect.stringContaining("stopped"),
    isOutcomeUnknown: true,
  });
});
