import { expect, onTestFinished, test, vi } from "vitest";
import { sendAndFollow } from "../../cli/commands/follow/run.ts";
import { executionOutcomeOf } from "../../cli/commands/pipeline/pipeline.ts";
import { startSlack } from "../stand-ins/slack.ts";
import { modelPipeline } from "../support/model-dbt/pipeline.ts";

// Permissions don't stop root, and a small disk takes root to make.
const disk = vi.hoisted(() => ({ fault: "" }));
vi.mock("node:fs", async (original) => {
  const fs = await original<typeof import("node:fs")>();
  function writeFileSync(path, ...rest) {
    if (disk.fault && String(path).includes("/.sunup/"))
      throw Object.assign(new Error(`${disk.fault}: write`), { code: disk.fault });
    return fs.writeFileSync(path, rest[0], rest[1]);
  }
  return { ...fs, writeFileSync };
});

test.each([
  ["at the start", "EROFS", "it is read-only"],
  ["midway", "ENOSPC", "its disk is full"],
])("a state folder that fails %s is named in an alert and in the terminal", async (when, code, cause) => {
  const slack = await startSlack();
  onTestFinished(slack.stop);
  const shop = await modelPipeline({
    project: { models: { orders: "select 1 as id" } },
    env: slack.webhookEnv,
  });
  const fail = () => Object.assign(disk, { fault: code });
  if (when === "midway") shop.afterNode("orders", fail);
  else fail();
  const { platform, send } = shop;
  const ended = async ({ execution }) =>
    executionOutcomeOf((await platform.executions.finished(execution))?.result);
  const [cli, terminal] = [{ onInterrupt: () => undefined }, { footer: () => undefined }];
  const pipeline = { platform, send, ended, isLocal: true };

  const problem = `Can't write to the state folder ${shop.configDir}/.sunup: ${cause}`;
  await expect(sendAndFollow(cli as never, {}, pipeline as never, terminal as never, {})).rejects.toThrow(
    problem,
  );
  expect(slack.messages.filter(({ shown }) => shown.includes(problem))).toMatchObject([
    { text: "The nightly run failed, because sunup can't write its state." },
  ]);
  disk.fault = "";
  expect((await shop.run()).status).toBe("succeeded");
});
