import { expect, it } from "vitest";
import { transferConfig } from "../../functions/config/steps/aws-costs.ts";
import { judgeTransfer } from "../../functions/warehouse/transfer.ts";

const run = (dayAndHour, state, fields = {}) => ({
  name: "run",
  runTime: `2026-01-${dayAndHour}:00:00Z`,
  state,
  ...fields,
});

it.each([
  [[], "waiting", "has not started; it has never run"],
  [
    [run("29T08", "SUCCEEDED"), run("30T08", "SUCCEEDED")],
    "waiting",
    "has not started; its latest run is for 2026-01-30",
  ],
  [[run("30T08", "FAILED"), run("31T08", "SUCCEEDED")], "ready", "succeeded"],
  [[run("31T08", "PENDING")], "waiting", "is pending"],
  [[run("31T02", "SUCCEEDED"), run("31T08", "RUNNING")], "waiting", "is running"],
  [
    [run("30T08", "SUCCEEDED"), run("31T08", "FAILED", { error: "S3 said no" })],
    "failed",
    "failed: S3 said no",
  ],
  [
    [run("31T08", "FAILED"), run("31T08", "PENDING", { updateTime: "2026-01-31T09:00:00Z" })],
    "waiting",
    "is pending",
  ],
  [[run("31T08", "CANCELLED")], "failed", "was cancelled"],
  [[run("31T08", "SOMETHING_NEW")], "waiting", "is something_new"],
])("judges runs %#", (runs, state, detail) => {
  expect(judgeTransfer(runs, "2026-01-31", "UTC")).toEqual({
    state,
    detail: `the transfer for 2026-01-31 ${detail}`,
  });
});

it("dates a run in the schedule's zone", () => {
  const runs = [run("30T20", "SUCCEEDED")];
  expect(judgeTransfer(runs, "2026-01-31", "Asia/Tokyo").state).toBe("ready");
  expect(judgeTransfer(runs, "2026-01-31", "UTC").state).toBe("waiting");
});

it("takes a transfer's name, or its page in the console", () => {
  const name = "projects/shop/locations/us/transferConfigs/6a1b-00";
  const page =
    "https://console.cloud.google.com/bigquery/transfers/locations/us/configs/6a1b-00/runs?hl=en&project=shop";
  expect([name, `${name}/`, page].map((text) => transferConfig.parse(text))).toEqual([name, name, name]);
  expect(transferConfig.safeParse(`${name}/runs/1`).error?.message).toContain("is not a transfer");
});
