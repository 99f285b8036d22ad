// What a year of history adds to `sunup status`, for a run that is waiting for its late source.

import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execaSync } from "execa";
import { ensureFolder } from "../../cli/local/file-store.ts";
import { packageFile } from "../../cli/local/package-files.ts";
import { ownIdentity } from "../../cli/local/processes.ts";
import { jobSettings } from "../../functions/config/job-settings.ts";
import { configOf } from "../../functions/config/release.ts";
import { blankRecord, takeOver } from "../../functions/control/ownership.ts";
import { invocationFormat } from "../../functions/dbt/ledger.ts";
import { planFormat } from "../../functions/dbt/plan.ts";
import { timingHistoryKey } from "../../functions/estimate/of-run.ts";
import { timingHistoryFormat } from "../../functions/estimate/timing-history.ts";
import { median } from "../../functions/lib/statistics.ts";
import { isoTime } from "../../functions/ports/clock.ts";
import type { Store } from "../../functions/ports/store.ts";
import { planKey } from "../../functions/runs/build-state.ts";
import { acquireJobSlot, readJobState } from "../../functions/runs/job-state.ts";
import { invocationKey, recordKey } from "../../functions/runs/keys.ts";
import { runFormat } from "../../functions/runs/record.ts";
import { requestFor } from "../../functions/runs/request.ts";
import { servicesFor } from "../../functions/runs/services.ts";
import { writeDocument } from "../../functions/store/documents.ts";
import { type Benchmark, medianMs } from "./benchmark.ts";
import { generateNight, type WholeNight } from "./estimate/nights.ts";
import { generateProject, LATE_SOURCE, seededLuck } from "./estimate/project.ts";
import { learner } from "./estimate/replay.ts";
import { quietPlatform } from "./platform.ts";

const [MODELS, NIGHTS] = [300, 365];
const CONFIG = {
  dbt: { project_dir: "." },
  late_sources: [{ name: LATE_SOURCE, holds: "source:billing.projections", ready_when: "select true" }],
};

/** Stores the nights as runs. The last has built its early half, and this process poses as its execution. */
export async function fillStore(configDir: string, nights: WholeNight[]): Promise<Store> {
  const platform = quietPlatform(configDir, CONFIG);
  const [services, release] = [servicesFor(platform, "prod"), await platform.currentRelease()];
  const { store } = services;
  const execution = `${ownIdentity()}-1`;
  ensureFolder(join(configDir, ".sunup"), ".executions");
  writeFileSync(join(configDir, ".sunup", ".executions", encodeURIComponent(execution)), "");

  const { timingHistory, learn } = learner();
  for (const whole of nights) {
    const { night, endedAtMs } = whole;
    const [scheduled_at, now] = [isoTime(night.scheduledAtMs), isoTime(night.startedAtMs)];
    const name = { job: "nightly", scheduled_at, run_date: night.runDate };
    const request = requestFor(name, { by: "bench", publishedAt: now, fromScheduler: true });
    const run = blankRecord(services, request, release);
    const job = jobSettings(configOf(release), name.job);
    takeOver(run, { request, execution, release, job }, { now, emit: () => undefined });
    const [early] = night.ledger.invocations;
    if (early && whole === nights.at(-1)) {
      Object.assign(run, {
        status: "waiting",
        plan: { attempt: 1, invocation: "plan" },
        ledger: [{ kind: "build", key: "early" }],
      });
      await writeDocument(store, planKey(run, 1), planFormat, night.plan);
      const nodes = Object.fromEntries(
        Object.entries(early.nodes).filter(([, { status }]) => status === "success"),
      );
      await writeDocument(store, invocationKey(run, "early"), invocationFormat, { ...early, nodes });
      await acquireJobSlot(services, name.job, await readJobState(services, name.job), {
        scheduled_at,
        execution,
      });
    } else {
      Object.assign(run, { status: "succeeded", ended_at: isoTime(endedAtMs) });
      learn(whole);
    }
    await writeDocument(store, recordKey(run), runFormat, run);
  }
  await writeDocument(store, timingHistoryKey("nightly"), timingHistoryFormat, timingHistory());
  return store;
}

export function status(cwd: string): void {
  const { stdout } = execaSync(process.execPath, [packageFile("dist/cli.js"), "status", "--json"], { cwd });
  if (!JSON.parse(stdout).estimate) throw new Error("sunup status gave no estimate.");
}

export const run: Benchmark = async (_print, rounds = 21) => {
  const luck = seededLuck(2);
  const project = generateProject(MODELS, luck);
  const nights = Array.from({ length: NIGHTS + 1 }, (_, day) => generateNight(project, day, luck));
  const [short, long] = [
    mkdtempSync(join(tmpdir(), "sunup-bench-")),
    mkdtempSync(join(tmpdir(), "sunup-bench-")),
  ];
  try {
    await fillStore(short, nights.slice(-2));
    await fillStore(long, nights);
    // Alternately, so that a change in the machine's load falls on both.
    const pairs: [number, number][] = [];
    while (pairs.length < rounds)
      pairs.push([await medianMs(1, () => status(short)), await medianMs(1, () => status(long))]);
    const [nightMs, yearMs] = [median(pairs.map(([ms]) => ms)), median(pairs.map(([, ms]) => ms))];
    return [
      {
        what: "sunup status with a year of history, over one night's",
        measured: `${(yearMs / nightMs).toFixed(2)} (${yearMs.toFixed(0)} ms and ${nightMs.toFixed(0)} ms)`,
        target: "at most 1.2",
        met: yearMs / nightMs <= 1.2,
      },
    ];
  } finally {
    for (const folder of [short, long]) rmSync(folder, { recursive: true, force: true });
  }
};
