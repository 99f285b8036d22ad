import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { makePlan, plannedCommands } from "../../cli/deploy/plan.ts";
import { STEPS } from "../../functions/control/registry.ts";
import { mapFlag } from "../../infra/resource.ts";
import { ACCOUNTS } from "../../infra/roles.ts";
import { config, PROD, profiles, projectIn, repository } from "./support.ts";

async function planOf(cloud = {}, files = {}) {
  const plan = await makePlan(await projectIn(repository({ "sunup.yml": config(cloud), ...files })), null);
  const lines = plannedCommands(plan).map((argv) => argv.join(" "));
  return {
    ...plan,
    having: (...parts: string[]) => lines.filter((line) => parts.every((part) => line.includes(part))),
  };
}

test("each function step is private, and only the workflow may call it", async () => {
  const { having } = await planOf();
  for (const { name } of STEPS.filter(({ runtime }) => runtime === "function")) {
    expect(having(`functions deploy sunup-${name} `, "--no-allow-unauthenticated")).toHaveLength(1);
    expect(having(`add-iam-policy-binding sunup-${name} `, "run services")).toEqual([
      expect.stringContaining("sunup-workflow@"),
    ]);
  }
  expect(having("scheduler jobs create", "--attributes=origin=scheduler")).toHaveLength(2);
});

test("a secret goes only to the accounts that use it", async () => {
  const { having } = await planOf({ secrets: { DBT_ENV_SECRET_X: "for-dbt", METABASE_API_KEY: "for-bi" } });
  const readers = (secret) =>
    having(`add-iam-policy-binding ${secret}`)
      .map((line) => /:sunup-(\w+)@/.exec(line)[1])
      .sort();
  expect([readers("for-dbt"), readers("for-bi")]).toEqual([["dbt"], ["dbt", "outbound"]]);
});

test("the user's own account runs the job, and is given nothing in BigQuery", async () => {
  const own = "mine@other.iam.gserviceaccount.com";
  const { having } = await planOf({ service_account: own });
  expect(having("run jobs deploy", own)).toHaveLength(1);
  expect([...having(own, "bigquery"), ...having("sunup-dbt")]).toEqual([]);
});

test("a warehouse in another project gets a note and no command", async () => {
  const { having, notes } = await planOf(
    {},
    { "profiles.yml": profiles({ ...PROD, project: "acme-warehouse" }) },
  );
  expect([...having("binding acme-warehouse"), ...having("bigquery.dataEditor")]).toEqual([]);
  expect(notes.join()).toMatch(/binding acme-warehouse \S+sunup-dbt@\S+ --role=roles\/bigquery.dataEditor/);
});

test("a transfer, a sentinel or an AWS report in another project gets its role there, by a note", async () => {
  const sentinel = { table: "producer.reports.runs", date_column: "day" };
  const elsewhere = {
    gates: [
      { name: "aws", transfer: "projects/finance/locations/eu/transferConfigs/aws" },
      { name: "load", sentinel },
    ],
    aws_costs: { table: "finance.aws.report", delivery_column: "loaded_at" },
  };
  const { having, notes } = await planOf({}, { "sunup.yml": config({}, elsewhere) });
  const asked = [...notes.join().matchAll(/binding (\S+) \S+:sunup-(\w+)@\S+ --role=roles\/(\S+)/g)];
  expect(asked.map((match) => match.slice(1).join(" "))).toEqual([
    "finance control bigquery.user",
    "producer control bigquery.dataViewer",
    "finance warehouse bigquery.dataEditor",
  ]);
  expect([...having("sunup-control@", "bigquery.user"), ...having("sunup-warehouse@", "Editor")]).toEqual([]);
});

test("a transfer that is named by a project's number is taken to be in the warehouse's project", async () => {
  const gates = [{ name: "aws", transfer: "projects/4711/locations/eu/transferConfigs/aws" }];
  const { having, notes } = await planOf({}, { "sunup.yml": config({}, { gates }) });
  expect(having("binding acme-data", "sunup-control@", "bigquery.user")).toHaveLength(1);
  expect(notes).toEqual([]);
});

test("retention expires artifacts, and nothing that is kept for good", async () => {
  const { files } = await planOf({}, { "sunup.yml": config({}, { retention: "30d" }) });
  const [{ condition }] = JSON.parse(files.get("acme-data-sunup.lifecycle.json").text).rule;
  expect(condition.age).toBe(30);
  const expires = (key) => condition.matchesPrefix.some((prefix) => key.startsWith(prefix));
  expect(
    ["artifacts/a", "runs/a", "history/a", "latest/a", "releases/a", "hightouch/a"].filter(expires),
  ).toEqual(["artifacts/a"]);
});

test("every account's id fits with the longest name, and the manual lists its roles", () => {
  const manual = readFileSync(new URL("../../docs/reference/roles.md", import.meta.url), "utf8").split("\n");
  for (const { ending, project = [], queries = [], data = [] } of Object.values(ACCOUNTS)) {
    expect(20 + 1 + ending.length).toBeLessThanOrEqual(30);
    const row = manual.find((line) => line.startsWith(`| \`sunup-${ending}\``));
    for (const role of [...project, ...queries, ...data]) expect(row).toContain(role);
  }
});

test("a value with a comma stays one value", () => {
  expect(mapFlag("--f", { A: "1", B: "2" })).toBe("--f=A=1,B=2");
  expect(mapFlag("--f", { A: "1,~0", B: "2" })).toBe("--f=^~1;^A=1,~0~1;B=2");
});
