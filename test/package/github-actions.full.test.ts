import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { installTool, runQuietly } from "../support/tools.ts";

const MODULE = "github.com/rhysd/actionlint/cmd/actionlint@v1.7.7";
const has = (program) => spawnSync(program, ["--version"]).error === undefined;

test("the GitHub Actions example passes actionlint", async ({ skip }) => {
  skip(
    !has("micromamba") && !has("go"),
    "actionlint is installed with micromamba or Go, and neither is here",
  );
  const folder = await installTool("actionlint", ["actionlint"], (target) =>
    has("micromamba")
      ? runQuietly("micromamba", [
          "create",
          "--yes",
          "--prefix",
          join(target, "env"),
          "--channel",
          "conda-forge",
          "actionlint",
        ])
      : runQuietly("go", ["install", MODULE], { GOBIN: join(target, "env/bin") }),
  );
  const lint = (input) => spawnSync(join(folder, "env/bin/actionlint"), ["-"], { input, encoding: "utf8" });
  const example = readFileSync("examples/github-actions/sunup.yml", "utf8");
  expect(lint(example)).toMatchObject({ status: 0, stdout: "" });
  expect(lint(example.replace("github.event_name", "github.event_nam")).status).toBe(1);
});
