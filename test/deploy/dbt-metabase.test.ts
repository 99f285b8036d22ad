import { expect, test } from "vitest";
import { describeRelease } from "../../cli/deploy/stage-image.ts";
import { config, projectIn, repository } from "./support.ts";

test("the image gets dbt-metabase only when the docs sync is on", async () => {
  const dockerfile = async (metabase) => {
    const { files } = await describeRelease(
      await projectIn(repository({ "sunup.yml": config({}, { metabase }) })),
    );
    return files.get("Dockerfile").text;
  };
  const url = "https://bi.example.com";
  expect(await dockerfile({ url, database: "Analytics" })).toMatch(
    /pip install --python \/opt\/dbt .* dbt-metabase==/,
  );
  expect(await dockerfile({ url })).not.toContain("dbt-metabase");
});
