import { expect, test } from "vitest";
import { cloudSchema } from "../../functions/config/cloud.ts";

const faults = (settings) =>
  cloudSchema
    .safeParse({ project: "acme-data", ...settings })
    .error?.issues.map(({ message }) => message)
    .join(" ");

test("only the project is required", () => {
  expect(cloudSchema.parse({ project: "acme-data" })).toMatchObject({
    name: "sunup",
    target: "prod",
    job: { cpu: 2, memory: 4096, timeout: { ms: 21_600_000 } },
  });
});

test.each(["2Gi", "2 GB", "2g", "2048Mi"])("reads %s of memory", (memory) => {
  expect(cloudSchema.parse({ project: "acme-data", job: { memory } }).job.memory).toBe(2048);
});

test.each([
  [{ project: "Acme Data" }, "not a project id"],
  [{ region: "US" }, "not a region"],
  [{ name: "Prod_1" }, "lowercase"],
  [{ job: { cpu: 3 } }, "1, 2, 4, 6 or 8"],
  [{ job: { memory: "16Gi" } }, "512Mi to 8Gi when cpu is 2"],
  [{ image: { python: 3.1 } }, "in quotes"],
  [{ image: { dockerfile: "Dockerfile", requirements: "r.txt" } }, "can't go with dockerfile"],
  [{ env: { PORT: 1 } }, "Cloud Run or sunup sets itself"],
  [{ env: { A: 1 }, secrets: { A: "a" } }, "also in secrets"],
  [{ secret_files: { "key.json": "a" } }, "an absolute path"],
  [{ secret_files: { "/keys/a.json": "a", "/keys/b.json": "b" } }, "two files in /keys"],
])("refuses %j", (settings, message) => {
  expect(faults(settings)).toContain(message);
});

test("a pasted secret is refused without being repeated", () => {
  const message = faults({ secrets: { SLACK_BOT_TOKEN: "xoxb-123-abc" } });
  expect(message).toContain("never its value");
  expect(message).not.toContain("xoxb");
});
