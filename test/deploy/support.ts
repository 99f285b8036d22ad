import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { stringify } from "yaml";
import { readDeployProject } from "../../cli/deploy/project.ts";

export const PROD = {
  type: "bigquery",
  method: "oauth",
  project: "acme-data",
  dataset: "analytics",
  location: "EU",
};

export function profiles(prod: object = PROD) {
  return {
    shop: { target: "dev", outputs: { dev: { type: "postgres", password: "laptop-password" }, prod } },
  };
}

export function dbtProject(folder = ".") {
  return {
    [join(folder, "dbt_project.yml")]: { name: "shop", profile: "shop" },
    [join(folder, "profiles.yml")]: profiles(),
    [join(folder, "models/orders.sql")]: "select 1 as id",
  };
}

export function scratchFolder(): string {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "sunup-test-")));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Text is written as it is, and anything else as YAML. */
export function writeTree(root: string, files: Record<string, unknown>): string {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), typeof content === "string" ? content : stringify(content));
  }
  return root;
}

export function config(cloud: object = {}, rest: object = {}) {
  return { dbt: { project_dir: "." }, ...rest, cloud: { project: "acme-data", ...cloud } };
}

/** A repository with a dbt project and sunup.yml at its root, unless `files` says otherwise. */
export function repository(files: Record<string, unknown> = {}): string {
  return writeTree(scratchFolder(), { ...dbtProject(), "sunup.yml": config(), ...files });
}

export function projectIn(folder: string, env: Record<string, string> = {}) {
  return readDeployProject(join(folder, "sunup.yml"), { HOME: folder, ...env });
}
