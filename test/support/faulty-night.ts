// One night in which a single call, store write or publish goes wrong, and what must hold all the same.
import { AsyncLocalStorage } from "node:async_hooks";
import { rmSync } from "node:fs";
import { connectionsTo } from "../../cli/local/connections.ts";
import { WorkflowError } from "../../cli/local/workflows/error.ts";
import { distinctInOrder, type EventRow } from "../../functions/ports/events.ts";
import { servicesFor } from "../../functions/runs/services.ts";
import { readRun } from "../../functions/runs/update.ts";
import { memoryStore } from "./memory-store.ts";
import { lateSource, TICK, virtualPipeline } from "./virtual-pipeline.ts";

export const FAULTS = {
  call: ["crash-before", "crash-after", "repeat", "delay", "kill-execution"],
  write: ["fail", "crash-before", "crash-after", "repeat", "delay"],
  publish: ["fail", "crash-before", "crash-after", "repeat", "delay"],
};

export interface NightFault {
  point: keyof typeof FAULTS;
  index: number;
  kind: string;
}

// Each call is a container of its own. Once it has crashed, nothing more that it does has any effect.
// All nights share this one, since every instance ever used slows down every later promise.
const containers = new AsyncLocalStorage<{ crashed: boolean }>();

const ARRIVAL_MINUTES = 25;
const EARLY = ["stg_customers", "stg_orders", "customers"];
export const NIGHTS = {
  good: {
    failures: [{ model: "orders", error: "503 Service Unavailable", times: 1 }],
    status: "succeeded",
    models: [...EARLY, "orders", "revenue", "late_projection", "report"],
  },
  bad: {
    failures: [{ model: "orders", error: "Syntax error: Unexpected FROM" }],
    status: "failed",
    models: EARLY,
  },
};

/** Returns what went wrong, and how many points of each sort the night has. */
export async function faultyNight(
  night: keyof typeof NIGHTS,
  fault?: NightFault,
  { ignoreConditions = false } = {},
) {
  const expected = NIGHTS[night];
  const violations: string[] = [];
  const points = { call: 0, write: 0, publish: 0 };
  const faultAt = (point) =>
    points[point]++ === fault?.index && point === fault.point ? fault.kind : undefined;
  const requireAlive = () => {
    if (containers.getStore()?.crashed) throw new Error("crashed");
  };
  const stragglers: Promise<unknown>[] = [];

  async function disturbCall(call) {
    const kind = faultAt("call");
    const contained = () => containers.run({ crashed: false }, call);
    if (kind === undefined) return contained();
    if (kind === "kill-execution") throw new Error("The execution was killed.");
    if (kind === "repeat") return (await Promise.all([contained(), contained()]))[1];
    if (kind === "crash-after") await contained();
    if (kind === "delay")
      stragglers.push(
        pipeline.clock
          .sleep(20_000)
          .then(contained)
          .catch(() => undefined),
      );
    throw WorkflowError.tagged("ConnectionError", "The connection broke.");
  }

  async function disturb(point, act) {
    requireAlive();
    const kind = faultAt(point);
    if (kind === "delay") await pipeline.clock.sleep(45_000);
    if (kind !== "fail" && kind !== "crash-before") await act();
    if (kind === "repeat") await act().catch(() => undefined);
    if (kind?.startsWith("crash")) Object.assign(containers.getStore() ?? {}, { crashed: true });
    if (kind === "fail" || kind?.startsWith("crash")) throw new Error(`The ${point} failed.`);
  }

  const pipeline = virtualPipeline({
    config: { late_sources: [lateSource("projection")] },
    scenario: { failures: expected.failures },
    arrivals: { projection: ARRIVAL_MINUTES },
    connect(platform) {
      const real = connectionsTo(platform, platform.jobs);
      return {
        ...real,
        post: (request) => disturbCall(() => real.post(request)),
        runJob: (request) => disturbCall(() => real.runJob(request)),
      };
    },
  });
  const { platform, built, clock } = pipeline;
  const { bus, dbt } = platform;
  // Thousands of these nights are run, so they keep their state in memory and have no subscribers.
  const store = memoryStore();
  const published: EventRow[] = [];
  const arrivalMs = clock.nowMs() + ARRIVAL_MINUTES * 60_000;
  const recorded = new Set<string>();
  platform.store = {
    ...store,
    write: (key, text, condition) =>
      disturb("write", async () => {
        await store.write(key, text, ignoreConditions ? undefined : condition);
        if (!/^runs\/.*\/invocations\//.test(key)) return;
        for (const [id, { status }] of Object.entries(JSON.parse(text).nodes))
          if (status === "success") recorded.add(id);
      }),
  };
  platform.bus = { ...bus, publishEvents: (rows) => disturb("publish", async () => published.push(...rows)) };
  platform.dbt = (...args) => ({
    projectPath: "simulated",
    run: (command, io) =>
      dbt(...args).run(command, {
        ...io,
        onLine(line) {
          requireAlive();
          const { info, data } = JSON.parse(line);
          const id = info.name === "NodeStart" ? data.node_info.unique_id : "";
          if (recorded.has(id)) violations.push(`${id} was built again after its success was recorded`);
          if (id.includes("late_") && clock.nowMs() < arrivalMs)
            violations.push(`${id} was built before its source`);
          return io.onLine(line);
        },
      }),
  });

  async function publishAndCheck() {
    await pipeline.run().catch(() => undefined);
    await Promise.all(stragglers);
    const run = await readRun(servicesFor(platform, "prod"), { job: "nightly", scheduled_at: TICK });
    if (!run) return ["there is no run"];
    const missing = expected.models.filter((name) => !built.includes(name));
    const isGreen = run.status === "succeeded" || run.status === "degraded";
    if (isGreen && (missing.length > 0 || night === "bad"))
      violations.push(`it is ${run.status} without ${missing}`);
    const events = distinctInOrder(published);
    const docs = events.filter(({ step }) => step === "docs").map(({ status }) => status);
    if (docs.slice(0, -1).includes("succeeded"))
      violations.push("docs ran again after its success was recorded");
    return [
      ...(run.status === expected.status ? [] : [`it is ${run.status}`]),
      ...missing.map((name) => `${name} is unbuilt`),
      ...(events.filter(({ sequence }) => sequence > 0 && sequence <= run.sequence).length >= run.sequence
        ? []
        : ["events are lost"]),
    ];
  }

  const needsRepublish = (await publishAndCheck()).length > 0;
  if (needsRepublish) violations.push(...(await publishAndCheck()));
  // Only a crash can lose a success before it is recorded.
  if (!fault?.kind.startsWith("crash") && new Set(built).size < built.length)
    violations.push(`some model was built twice: ${built}`);
  // One test runs over a thousand nights, too many folders to leave until it ends.
  rmSync(pipeline.configDir, { recursive: true, force: true });
  return { violations, points, needsRepublish };
}

/** Every fault at every point of a night. */
export async function allFaults(night: keyof typeof NIGHTS): Promise<NightFault[]> {
  const { points } = await faultyNight(night);
  return Object.entries(FAULTS).flatMap(([point, kinds]) =>
    Array.from({ length: points[point] }, (_, index) => kinds.map((kind) => ({ point, index, kind }))).flat(),
  );
}
