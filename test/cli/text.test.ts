import { expect, test } from "vitest";
import { configText } from "../../cli/commands/print/init.ts";
import { plainCommands } from "../../cli/commands/print/plan.ts";
import { dbtSchema } from "../../functions/config/dbt.ts";
import { configSchema } from "../../functions/config/schema.ts";
import { parseYamlFile } from "../../functions/config/yaml-file.ts";

test("init's example checks the same table that it holds", () => {
  const sources = [{ name: "shop.orders", models: 2, has_loaded_at_field: false }];
  const uncommented = configText({ projectDir: ".", schemaPath: "schema.json", sources }).replace(
    /# late_sources:.*/s,
    (example) => example.replaceAll(/^# /gm, ""),
  );
  expect(parseYamlFile("sunup.yml", uncommented, configSchema).value.late_sources).toMatchObject([
    { holds: ["source:shop.orders"], ready_when: expect.stringContaining("from shop.orders ") },
  ]);
});

test("plan's plain commands build in the config's profile and target", () => {
  const dbt = dbtSchema.parse({ project_dir: ".", profile: "eu", target: "ci" });
  const time = { run_date: "2026-01-31", scheduled_at: "2026-01-31T09:00:00.000Z" };
  expect(plainCommands(dbt, time, [], [])).toEqual(["dbt build --profile eu --target ci"]);
});
