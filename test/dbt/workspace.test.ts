import { expect, test } from "vitest";
import { dbtSchema } from "../../functions/config/dbt.ts";
import { workspaceOf } from "../../functions/dbt/workspace.ts";
import { scratchFolder, writeTree } from "../deploy/support.ts";

const DECLARED = ["WAREHOUSE_PW", "CRM_KEY", "DBT_ENV_SECRET_X"];
const NAMES = [...DECLARED, "HIGHTOUCH_API_KEY", "SLACK_BOT_TOKEN", "GITHUB_TOKEN", "PGPASSWORD"];
const ALWAYS = ["DBT_ENV_SECRET_X", "PGPASSWORD"];

test.each([
  ["a plain profile", {}, {}, []],
  [
    "its profile",
    { "profiles.yml": `password: '{{ env_var(''WAREHOUSE_PW'', "") }}'` },
    {},
    ["WAREHOUSE_PW"],
  ],
  [
    "its packages",
    { "packages.yml": `git: "https://{{env_var('GITHUB_TOKEN')}}@host"` },
    {},
    ["GITHUB_TOKEN"],
  ],
  [
    "a computed name",
    { "profiles.yml": `password: "{{ env_var('WAREHOUSE' ~ '_PW') }}"` },
    {},
    ["WAREHOUSE_PW", "CRM_KEY"],
  ],
  [
    "dbt.env",
    {},
    { CRM_KEY: "${CRM_KEY}", RENAMED: "${GITHUB_TOKEN}", GONE: "${UNSET}" },
    ["CRM_KEY", "RENAMED"],
  ],
])("of the pipeline's secrets, dbt gets only those for %s", (_, files, given, expected) => {
  const configDir = writeTree(scratchFolder(), { "profiles.yml": "shop: {}", ...files });
  const env = {
    ...Object.fromEntries(NAMES.map((name) => [name, "secret"])),
    SUNUP_SECRETS: DECLARED.join(),
  };
  const settings = dbtSchema.parse({ project_dir: ".", env: given });
  const workspace = workspaceOf(settings, { run_date: "", scheduled_at: "" }, { configDir, env });
  const handed = Object.keys(workspace.env).filter((name) => workspace.env[name] === "secret");
  expect(handed.sort()).toEqual([...ALWAYS, ...expected].sort());
  expect(workspace.env).not.toHaveProperty("GONE");
});
