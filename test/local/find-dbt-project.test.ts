import { join } from "node:path";
import { expect, test } from "vitest";
import { findDbtProject } from "../../cli/local/find-dbt-project.ts";
import { scratchFolder, writeTree } from "../deploy/support.ts";

const withProjects = (...folders: string[]) =>
  writeTree(scratchFolder(), Object.fromEntries(folders.map((folder) => [`${folder}/dbt_project.yml`, ""])));

test.each([
  [[".", "dbt"], "."],
  [["data/dbt", "data/dbt/integration_tests", "dbt_packages/utils", ".venv/starter"], "data/dbt"],
])("of %j, init takes %s", (folders, expected) => {
  const root = withProjects(...folders);
  expect(findDbtProject([root])).toBe(join(root, expected));
});

test("it never chooses between two, and says where it looked", () => {
  expect(() => findDbtProject([withProjects("a", "b")])).toThrow(/several dbt projects .*: a.* b\./);
  expect(() => findDbtProject([withProjects("a/b/c/d")])).toThrow("or up to 3 folders below it");
});
