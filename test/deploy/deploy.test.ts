import { expect, test } from "vitest";
import { destroy } from "../../cli/deploy/destroy.ts";
import { CURRENT_RELEASE_KEY } from "../../functions/gcp/environment.ts";
import { DEPLOY_RECORD_KEY, liveMarker } from "../../functions/store/deploy-record.ts";
import { fakeCloud } from "./fake-cloud.ts";
import { config, writeTree } from "./support.ts";

const DAY_MS = 86_400_000;
const kindsOf = (keys: string[]) => [...new Set(keys.map((key) => key.split(" ")[0]))].sort();
const editModel = (folder, sql = "select 2") => writeTree(folder, { "models/orders.sql": sql });
const failOn = (start: string) => (line: string) => {
  if (line.startsWith(start)) throw new Error("PERMISSION_DENIED");
};

test("a first deploy makes a pipeline, and a second changes nothing", async () => {
  const cloud = await fakeCloud({ "sunup.yml": config({ secrets: { SLACK_BOT_TOKEN: "slack" } }) });
  cloud.google.resources.secrets.set("slack", {});
  const { release } = await cloud.deploy();

  expect(cloud.stored(CURRENT_RELEASE_KEY)).toMatchObject({
    id: release,
    commit: "c0ffee",
    job_name: `sunup-job-${release}`,
  });
  expect(cloud.names("run jobs")).toEqual([`sunup-job-${release}`]);
  expect(cloud.names("scheduler jobs")).toEqual(["sunup-run-nightly", "sunup-watch"]);
  for (const name of ["sunup-trigger", "sunup-write-events"]) {
    expect(cloud.google.resources["pubsub subscriptions"].get(`eventarc-${name}`)).toMatchObject({
      "dead-letter-topic": "sunup-dead-letters",
    });
  }
  expect(cloud.bigQuery.resources.get("datasets/sunup")).toMatchObject({
    location: "EU",
    access: expect.arrayContaining([
      { role: "OWNER", specialGroup: "projectOwners" },
      expect.objectContaining({ role: "WRITER" }),
    ]),
  });
  expect(cloud.bigQuery.resources.has("datasets/sunup/tables/workflow_run_events_distinct")).toBe(true);

  cloud.google.calls.length = 0;
  expect(await cloud.deploy()).toMatchObject({ release, applied: [], removed: [] });
  const writes = cloud.google.calls
    .map((call) => call.join(" "))
    .filter((line) => !/ (list|describe|cat) /.test(line));
  expect(writes.filter((line) => !line.includes(DEPLOY_RECORD_KEY))).toEqual([]);
});

test("a changed model makes a new job and leaves the functions and the workflow alone", async () => {
  const cloud = await fakeCloud();
  await cloud.deploy();
  editModel(cloud.folder);
  const { applied } = await cloud.deploy();
  expect(kindsOf(applied)).toEqual(["image", "job", "release"]);
  expect(cloud.names("run jobs")).toHaveLength(2);
});

test("after a failure the old release stays current, and the next deploy does only the rest", async () => {
  const cloud = await fakeCloud();
  const first = await cloud.deploy();
  writeTree(cloud.folder, { "sunup.yml": config({ env: { LIST: "a,b" } }) });
  cloud.google.before = failOn("functions deploy sunup-trigger");
  await expect(cloud.deploy()).rejects.toThrow(/function sunup-trigger failed.*PERMISSION_DENIED.*resumes/s);
  expect(cloud.stored(CURRENT_RELEASE_KEY).id).toBe(first.release);
  expect(cloud.stored(DEPLOY_RECORD_KEY).in_progress).toBeNull();

  cloud.google.before = () => {};
  expect((await cloud.deploy()).applied).toEqual(["function sunup-trigger", "release sunup-current"]);
});

test("what a failed deploy half changed is put back when the config is", async () => {
  const cloud = await fakeCloud();
  await cloud.deploy();
  writeTree(cloud.folder, { "sunup.yml": config({ env: { A: "1" } }) });
  cloud.google.before = failOn("eventarc");
  await expect(cloud.deploy()).rejects.toThrow();
  cloud.google.before = () => {};
  writeTree(cloud.folder, { "sunup.yml": config() });
  await cloud.deploy();
  expect(cloud.google.resources.functions.get("sunup-trigger")["set-env-vars"]).not.toContain("A=1");
});

test("what was deleted by hand comes back with its grants", async () => {
  const cloud = await fakeCloud();
  await cloud.deploy();
  const bindings = new Set(cloud.google.bindings);
  cloud.google.delete("functions", "sunup-trigger");
  expect(kindsOf((await cloud.deploy()).applied)).toEqual(["function", "grant"]);
  expect(cloud.google.bindings).toEqual(bindings);
});

test("--force applies everything again, but never rebuilds a release's image", async () => {
  const cloud = await fakeCloud();
  await cloud.deploy();
  cloud.google.before = failOn("builds submit");
  expect((await cloud.deploy({ force: true })).unchanged).toBe(0);
});

test("functions deploy at the same time, and one policy is changed by one command at a time", async () => {
  const cloud = await fakeCloud();
  const counts = { "functions deploy": { now: 0, most: 0 }, "projects add-iam": { now: 0, most: 0 } };
  cloud.google.before = async (line) => {
    const count = Object.entries(counts).find(([start]) => line.startsWith(start))?.[1];
    if (!count) return;
    count.most = Math.max(count.most, ++count.now);
    await new Promise(setImmediate);
    count.now -= 1;
  };
  await cloud.deploy();
  expect(counts["functions deploy"].most).toBeGreaterThan(3);
  expect(counts["projects add-iam"].most).toBe(1);
});

test("a run under way keeps its job and secrets, and an unused release goes after a week", async () => {
  const cloud = await fakeCloud({ "sunup.yml": config({ secrets: { OLD_TOKEN: "old" } }) });
  cloud.google.resources.secrets.set("old", {});
  const { release } = await cloud.deploy();
  cloud.google.activeRunStarts = ["2026-01-31T09:00:00.123456Z"];
  writeTree(cloud.folder, { "sunup.yml": config() });
  expect((await cloud.deploy()).removed).toEqual([]);
  cloud.time.nowMs += 8 * DAY_MS;
  expect((await cloud.deploy()).removed).toEqual([]);

  cloud.google.activeRunStarts = [new Date(cloud.time.nowMs).toISOString()];
  const { removed } = await cloud.deploy();
  expect(removed).toEqual(expect.arrayContaining([`job sunup-job-${release}`, `image ${release}`]));
  expect(cloud.names("run jobs")).toEqual([cloud.stored(CURRENT_RELEASE_KEY).job_name]);
  expect([...cloud.google.bindings].filter((binding) => binding.startsWith("secrets"))).toEqual([]);
});

test("a release that is rolled back to is no longer counted as retired", async () => {
  const cloud = await fakeCloud();
  const { release } = await cloud.deploy();
  for (const sql of ["select 2", "select 1 as id", "select 3"]) {
    editModel(cloud.folder, sql);
    await cloud.deploy();
    cloud.time.nowMs += 4 * DAY_MS;
  }
  expect(cloud.names("run jobs")).toContain(`sunup-job-${release}`);
});

test("a job's schedule is made, changed and removed with the config", async () => {
  const withJob = (cron) => ({
    "sunup.yml": config({}, { jobs: [{ name: "hourly", cron, time_zone: "Europe/Berlin" }] }),
  });
  const cloud = await fakeCloud(withJob("0 * * * *"));
  await cloud.deploy();
  writeTree(cloud.folder, withJob("30 * * * *"));
  await cloud.deploy();
  expect(cloud.google.resources["scheduler jobs"].get("sunup-run-hourly")).toMatchObject({
    schedule: "30 * * * *",
    "time-zone": "Europe/Berlin",
  });
  writeTree(cloud.folder, { "sunup.yml": config() });
  expect((await cloud.deploy()).removed).toEqual(["schedule sunup-run-hourly"]);
});

test("the marker keeps a second deploy out until it expires, and the first then can't switch the release", async () => {
  const cloud = await fakeCloud();
  let resume = () => {};
  let first: Promise<unknown>;
  await new Promise<void>((reached) => {
    cloud.google.before = (line) => {
      if (!line.startsWith("workflows deploy")) return;
      cloud.google.before = () => {};
      reached();
      return new Promise<void>((resolve) => (resume = resolve));
    };
    first = cloud.deploy();
  });
  expect(liveMarker(cloud.stored(DEPLOY_RECORD_KEY), cloud.time.nowMs)).toMatchObject({
    started_at: "2026-01-31T12:00:00.000Z",
  });
  editModel(cloud.folder);
  await expect(cloud.deploy()).rejects.toThrow("has been deploying since");

  cloud.time.nowMs += 301_000;
  const second = await cloud.deploy();
  resume();
  await expect(first).rejects.toThrow("taken over");
  expect(cloud.stored(CURRENT_RELEASE_KEY).id).toBe(second.release);
});

test("a deploy that is stopped gives up the marker and publishes no release", async () => {
  const cloud = await fakeCloud();
  const controller = new AbortController();
  cloud.google.before = (line) => line.startsWith("builds submit") && controller.abort();
  await expect(cloud.deploy({ signal: controller.signal })).rejects.toThrow("was stopped");
  expect([cloud.stored(DEPLOY_RECORD_KEY).in_progress, cloud.stored(CURRENT_RELEASE_KEY)]).toEqual([
    null,
    null,
  ]);
});

test("a missing secret stops it before anything is made", async () => {
  const cloud = await fakeCloud({ "sunup.yml": config({ secret_files: { "/keys/bq.json": "bq-key" } }) });
  await expect(cloud.deploy()).rejects.toThrow("gcloud secrets create bq-key");
  expect(cloud.names("storage buckets")).toEqual([]);
});

test("a change of region is refused until the pipeline is destroyed", async () => {
  const cloud = await fakeCloud();
  await cloud.deploy();
  writeTree(cloud.folder, { "sunup.yml": config({ region: "europe-west1" }) });
  await expect(cloud.deploy()).rejects.toThrow("This pipeline is in us-central1");
});

test("destroy waits for runs, keeps the history, and leaves another pipeline whole", async () => {
  const cloud = await fakeCloud({ "sunup.yml": config({ name: "sunup-staging" }) });
  await cloud.deploy();
  const staging = {
    bindings: new Set(cloud.google.bindings),
    functions: cloud.names("functions"),
    accounts: cloud.names("iam service-accounts"),
  };
  writeTree(cloud.folder, { "sunup.yml": config() });
  await cloud.deploy();

  cloud.google.activeRunStarts = ["2026-01-31T09:00:00Z"];
  await expect(destroy(await cloud.session())).rejects.toThrow("1 run under way");
  cloud.google.activeRunStarts = [];
  expect((await destroy(await cloud.session())).kept).toEqual(["gs://acme-data-sunup", "acme-data.sunup"]);

  expect({
    bindings: cloud.google.bindings,
    functions: cloud.names("functions"),
    accounts: cloud.names("iam service-accounts"),
  }).toEqual(staging);
  expect(cloud.names("storage buckets")).toEqual([
    "acme-data-sunup",
    "acme-data-sunup-staging",
    "acme-data-sunup-staging_builds",
  ]);
  expect(cloud.names("workflows")).toEqual(["sunup-staging"]);
  expect((await destroy(await cloud.session())).removed).toEqual([]);
  expect((await cloud.deploy()).unchanged).toBe(0);
});

test("an entry in the record that isn't the pipeline's removes nothing", async () => {
  const cloud = await fakeCloud();
  await cloud.deploy();
  cloud.google.resources["scheduler jobs"].set("payroll", {});
  const record = cloud.stored(DEPLOY_RECORD_KEY);
  record.resources["schedule payroll"] = { fingerprint: null };
  cloud.google.objects.get(`gs://acme-data-sunup/${DEPLOY_RECORD_KEY}`).text = JSON.stringify(record);
  await cloud.deploy();
  expect(cloud.names("scheduler jobs")).toContain("payroll");
});

test("the site is behind IAP, and someone taken off its list loses access at once", async () => {
  const withSite = (...operators) => ({ "sunup.yml": config({}, { site: { operators } }) });
  const cloud = await fakeCloud(withSite("a@example.com", "b@example.com"));
  await cloud.deploy();
  expect(cloud.google.resources["run services"].get("sunup-site")).toMatchObject({
    iap: "",
    "min-instances": "0",
    "set-env-vars": expect.stringContaining(
      "SUNUP_IAP_AUDIENCE=/projects/4711/locations/us-central1/services/sunup-site",
    ),
  });
  writeTree(cloud.folder, withSite("a@example.com"));
  await cloud.deploy();
  expect([...cloud.google.bindings].filter((binding) => binding.startsWith("iap"))).toEqual([
    "iap web sunup-site user:a@example.com roles/iap.httpsResourceAccessor",
  ]);
  writeTree(cloud.folder, { "sunup.yml": config() });
  expect((await cloud.deploy()).removed).toEqual(["service sunup-site"]);
  cloud.time.nowMs += 8 * DAY_MS;
  await cloud.deploy();
  expect(cloud.names("iam service-accounts").join()).not.toContain("sunup-site");
});
