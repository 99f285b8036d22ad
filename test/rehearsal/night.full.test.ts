import { expect, onTestFailed, test } from "vitest";
import { whyNoPubSub, whyNoStorage } from "../support/emulators.ts";
import { forbidMetadataRequests } from "../support/no-metadata.ts";
import { rehearse } from "./night.ts";

forbidMetadataRequests();

test("a bad night in the deployed shape ends succeeded", { timeout: 1_500_000 }, async ({ skip }) => {
  const obstacle = whyNoPubSub() ?? whyNoStorage();
  skip(obstacle !== undefined, obstacle);
  let story = "";
  onTestFailed(() => console.error(story));
  const view = await rehearse({
    section: (text) => (story += `\n${text}\n`),
    output: (text) => (story += text),
  });
  expect(view).toMatchObject({ status: "succeeded", attempt: 2 });
});
