import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { REPOSITORY } from "../support/dbt-project.ts";

test("the cloud entry refuses to start without an audience", () => {
  const { status, stdout, stderr } = spawnSync(
    process.execPath,
    [join(REPOSITORY, "dist", "cloud", "site.js")],
    {
      env: { METADATA_SERVER_DETECTION: "none" },
      encoding: "utf8",
    },
  );
  expect(stdout + stderr).toContain("SUNUP_IAP_AUDIENCE is not set");
  expect(status).toBe(1);
});
