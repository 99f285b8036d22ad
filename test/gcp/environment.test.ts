import { expect, test } from "vitest";
import { clientOptions, lazily } from "../../functions/gcp/client-options.ts";
import { environmentVariables, readEnvironment } from "../../functions/gcp/environment.ts";

const cloud = { project: "acme-data", region: "europe-west1", name: "sunup-staging" };

test("deployed code reads back what deploy sets", () => {
  const emulated = { ...cloud, endpoints: { storage: "http://127.0.0.1:4443" } };
  expect(readEnvironment(environmentVariables(cloud))).toEqual({ ...cloud, endpoints: {} });
  expect(readEnvironment(environmentVariables(emulated))).toEqual(emulated);
});

test("a missing or malformed variable is named", () => {
  expect(() => readEnvironment({ SUNUP_PROJECT: "p" })).toThrow("SUNUP_REGION is not set");
  expect(() =>
    readEnvironment({ ...environmentVariables(cloud), SUNUP_RUN_ENDPOINT: "127.0.0.1:80" }),
  ).toThrow('SUNUP_RUN_ENDPOINT is "127.0.0.1:80"');
});

test("on Google Cloud a client keeps its own endpoint and credentials", async () => {
  expect(await clientOptions("storage", { ...cloud, endpoints: {} })).toEqual({ projectId: "acme-data" });
});

test("emulators and Google Cloud are never mixed", async () => {
  await expect(
    clientOptions("pubsub", { ...cloud, endpoints: { storage: "http://127.0.0.1:1" } }),
  ).rejects.toThrow("SUNUP_PUBSUB_ENDPOINT is not set");
});

test("a client is made once, but a failure to make it is not kept", async () => {
  let attempts = 0;
  const open = lazily(async () => (++attempts === 1 ? Promise.reject(new Error("not yet")) : attempts));
  await expect(open()).rejects.toThrow("not yet");
  expect([await open(), await open()]).toEqual([2, 2]);
});
