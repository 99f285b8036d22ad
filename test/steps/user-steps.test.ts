import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { TICK, virtualPipeline } from "../support/virtual-pipeline.ts";

function withSteps(steps, options = {}) {
  const pipeline = virtualPipeline({
    ...options,
    config: { steps },
    env: { PATH: process.env.PATH, ...options.env },
  });
  const path = (name) => join(pipeline.configDir, name);
  const lines = (name) => (existsSync(path(name)) ? readFileSync(path(name), "utf8").trim().split("\n") : []);
  const step = async (name) => (await pipeline.status()).steps.find((row) => row.name === name);
  return { ...pipeline, path, lines, step };
}

const note = (name, when, more = {}) => ({
  name,
  when,
  run: `echo ${name} $SUNUP_RUN_DATE $SUNUP_STATUS >> notes`,
  ...more,
});

test("steps run at their place in the night, with the run's facts, and once", async () => {
  const pipeline = withSteps(
    [
      note("after", "after-build"),
      note("before", "before-build"),
      note("sorry", "on-failure"),
      { name: "copy", when: "after-build", run: 'cp "$SUNUP_RUN_RESULTS" copied.json' },
    ],
    { scenario: { failures: [{ model: "orders", times: 1 }] } },
  );
  expect([(await pipeline.run()).status, (await pipeline.run()).status]).toEqual(["failed", "succeeded"]);
  expect(pipeline.lines("notes")).toEqual([
    "before 2026-01-31 running",
    "sorry 2026-01-31 failed",
    "after 2026-01-31 succeeded",
  ]);
  expect(JSON.parse(pipeline.lines("copied.json")[0]).results).toHaveLength(6);
  expect(
    (await pipeline.events()).filter(({ step }) => step === "after").map(({ status }) => status),
  ).toEqual(["running", "succeeded"]);

  await pipeline.run({ command: "rerun", step: "after" });
  expect(pipeline.lines("notes")).toHaveLength(4);
  await expect(pipeline.send({ command: "rerun", step: "sorry" })).rejects.toThrow("belongs to a failure");
});

test("a blocking failure stops the night, and only a repeatable step is retried", async () => {
  const failing = (name, more) => ({
    name,
    run: `echo x >> ${name}; test -f mended || { echo no such bucket; exit 3; }`,
    ...more,
  });
  const pipeline = withSteps([
    failing("soft", { when: "before-build", blocking: false, repeatable: true }),
    failing("hard", { when: "before-build" }),
  ]);
  expect(await pipeline.run()).toMatchObject({ status: "failed" });
  expect([pipeline.lines("soft").length, pipeline.lines("hard").length, pipeline.built]).toEqual([3, 1, []]);
  expect((await pipeline.status()).reason).toBe("hard failed: It ended with exit code 3.\nno such bucket");

  writeFileSync(pipeline.path("mended"), "");
  expect(await pipeline.run()).toMatchObject({ status: "succeeded" });
});

test("a timeout stops the command and what it started, and degrades the run", async () => {
  const pipeline = withSteps([
    { name: "slow", when: "after-build", run: "sleep 600 & sleep 600", timeout: "1s" },
  ]);
  expect(await pipeline.run()).toMatchObject({ status: "degraded" });
  expect(await pipeline.step("slow")).toMatchObject({
    status: "failed",
    detail: "It was stopped at its timeout of 1s.",
  });
});

test("a step that was cut short is reported before it is tried again", async () => {
  const pipeline = withSteps([note("mail", "after-build")], {
    scenario: { failures: [{ model: "orders", times: 1 }] },
  });
  await pipeline.run();
  await (await pipeline.context()).update(({ effects }) =>
    Object.assign(effects, { "step:mail": { state: "attempted" } }),
  );
  expect(await pipeline.run()).toMatchObject({ status: "degraded" });
  expect([(await pipeline.step("mail")).detail, pipeline.lines("notes")]).toEqual([
    expect.stringContaining("may have taken effect"),
    [],
  ]);
  expect([(await pipeline.run()).status, pipeline.lines("notes").length]).toEqual(["succeeded", 1]);
});

test("a dry run lists a step as would", async () => {
  const pipeline = withSteps([note("stage", "before-build")]);
  await pipeline.run({ mode: "dry-run" });
  const { steps } = JSON.parse(
    readFileSync(pipeline.path(".sunup/dry-run/runs/nightly/2026-01-31T0900Z/run.json"), "utf8"),
  );
  expect([steps.stage.would, pipeline.lines("notes")]).toEqual([
    [expect.stringMatching(/^run echo stage/)],
    [],
  ]);
});

test("an HTTP step sends the run's facts, and keeps its secret out of the record", async () => {
  const received = [];
  const server = createServer(async (request, response) => {
    received.push({ key: request.headers.authorization, url: request.url, body: await json(request) });
    response.writeHead(500).end(`refused ${request.headers.authorization}`);
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await new Promise((resolve) => server.on("listening", resolve));
  const http = {
    url: `http://127.0.0.1:${server.address().port}/{{ run_date }}`,
    headers: { authorization: "${PAGER}" },
    body: { team: "data" },
  };
  const pipeline = withSteps([{ name: "ping", when: "after-build", http }], { env: { PAGER: "s3cret" } });
  expect(await pipeline.run()).toMatchObject({ status: "degraded" });
  expect(received).toMatchObject([
    { key: "s3cret", url: "/2026-01-31", body: { scheduled_at: TICK, status: "succeeded", team: "data" } },
  ]);
  expect((await pipeline.step("ping")).detail).toMatch(/500.*refused \*{5}/);
});

test("a command gets the artifacts as local files, which are removed afterwards", async () => {
  const pipeline = withSteps([
    { name: "early", when: "before-build", run: 'echo "[$SUNUP_RUN_RESULTS_FILE]" > early' },
    {
      name: "late",
      when: "after-build",
      run: 'cp "$SUNUP_RUN_RESULTS_FILE" copied.json && echo "$SUNUP_ARTIFACTS_DIR" > folder && ls "$SUNUP_ARTIFACTS_DIR" > names',
    },
  ]);
  expect(await pipeline.run()).toMatchObject({ status: "succeeded" });
  expect(pipeline.lines("early")).toEqual(["[]"]);
  expect(JSON.parse(pipeline.lines("copied.json")[0]).results).toHaveLength(6);
  expect(pipeline.lines("names")).toContain("run_results.json");
  expect(existsSync(pipeline.lines("folder")[0])).toBe(false);
});

test("a command gets only the secrets that it names", async () => {
  const print = (name, more = "") => `env | grep -e -value$ | sort > ${name}${more}`;
  const secrets = { CRM: "crm-value", PAGER: "pager-value", DBT_ENV_SECRET_PW: "pw-value" };
  const pipeline = withSteps(
    [
      { name: "none", when: "after-build", run: print("none") },
      { name: "line", when: "after-build", run: print("line", '; test -n "$PAGER"') },
      {
        name: "given",
        when: "after-build",
        run: print("given"),
        env: { KEY: "${CRM}", GONE: "${UNSET}-value" },
      },
    ],
    { env: { ...secrets, HIGHTOUCH_API_KEY: "hightouch-value", SUNUP_SECRETS: Object.keys(secrets).join() } },
  );
  expect(await pipeline.run()).toMatchObject({ status: "succeeded" });
  expect(["none", "line", "given"].map(pipeline.lines)).toEqual([
    [""],
    ["PAGER=pager-value"],
    ["KEY=crm-value"],
  ]);
});
