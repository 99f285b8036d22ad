import { expect, test } from "vitest";
import { makePlan, plannedCommands } from "../../cli/deploy/plan.ts";
import { describeRelease } from "../../cli/deploy/stage-image.ts";
import { configOf } from "../../functions/config/release.ts";
import { warehouseWithoutDbt } from "../../functions/warehouse/deployed.ts";
import { config, profiles, projectIn, repository } from "./support.ts";

const POSTGRES = {
  ...{
    type: "postgres",
    host: "{{ env_var('DB_HOST') }}",
    port: 5432,
    user: "dbt",
    dbname: "shop",
    schema: "analytics",
  },
  password: "{{ env_var('DB_PASSWORD') }}",
};
const CLOUD = { env: { DB_HOST: "db.example" }, secrets: { DB_PASSWORD: "db-login" } };

const projectWith = (target: object, files = {}) =>
  projectIn(repository({ "profiles.yml": profiles(target), "sunup.yml": config(CLOUD), ...files }));

async function deployed(target: object, files = {}) {
  const { stored, faults, files: staged } = await describeRelease(await projectWith(target, files));
  expect(faults).toEqual([]);
  const { cloud } = configOf(stored);
  const warehouse = warehouseWithoutDbt(cloud.warehouse.type, cloud, { DB_PASSWORD: "x" });
  return { cloud, warehouse, dockerfile: staged.get("Dockerfile").text };
}

test("a Postgres target gets its adapter, and the functions its settings with the secret by name", async () => {
  const { cloud, warehouse, dockerfile } = await deployed(POSTGRES);
  expect(cloud.warehouse.connection).toMatchObject({
    host: "db.example",
    password: { secret: "DB_PASSWORD" },
  });
  expect(warehouse.inJob).toBeUndefined();
  expect(dockerfile).toMatch(/^(?!.*dbt-bigquery).*dbt-postgres==/s);
});

test("the login goes to the accounts that query, and none gets a role on BigQuery's data", async () => {
  const lines = plannedCommands(await makePlan(await projectWith(POSTGRES), null)).map((argv) =>
    argv.join(" "),
  );
  const readers = lines.filter((line) => line.includes("add-iam-policy-binding db-login"));
  expect(readers.map((line) => /:sunup-(\w+)@/.exec(line)[1]).sort()).toEqual([
    "control",
    "dbt",
    "warehouse",
  ]);
  expect(lines.filter((line) => /roles\/bigquery\.data/.test(line))).toEqual([]);
  expect(lines.filter((line) => line.includes("functions deploy sunup-write-events"))).toHaveLength(1);
});

test.each([{ sslrootcert: "certs/root.crt" }, { password: "{{ env_var('DB_PASSWORD') | trim }}" }])(
  "with %j a function could connect unlike dbt, so the job checks",
  async (fields) => {
    const { warehouse } = await deployed({ ...POSTGRES, ...fields });
    expect(warehouse.inJob).toEqual({ minPollMs: 300_000, hasCatalog: true });
  },
);

test("any other adapter comes from the project's requirements, and is checked in the job", async () => {
  const target = { type: "snowflake", account: "acme", password: POSTGRES.password };
  const { warehouse, dockerfile } = await deployed(target, { "requirements.txt": "dbt-snowflake\n" });
  expect(dockerfile).toContain("-r requirements.txt");
  expect(warehouse.inJob).toEqual({ minPollMs: 300_000, hasCatalog: false });
});
