// A virtual pipeline that lives through several nights, and can be looked at in the middle of one.
import { connectionsTo } from "../../cli/local/connections.ts";
import { lateSource, TICK, type VirtualOptions, virtualPipeline } from "./virtual-pipeline.ts";

export const MINUTE = 60_000;
const DAY_MINUTES = 1440;

/** Five models of a minute each build at once, and two more wait for `projection`. */
export function virtualNights({ config, ...options }: VirtualOptions = {}) {
  let pauses: { atMs: number; look(): Promise<unknown> }[] = [];
  let fault: unknown;
  const pipeline = virtualPipeline({
    ...options,
    config: { late_sources: [lateSource("projection")], ...config },
    connect(platform) {
      const real = connectionsTo(platform, platform.jobs);
      // Virtual time stands still for the subscribers and for whoever looks, as it nearly does in life.
      const sleep = async (ms, signal) => {
        await platform.bus.drained();
        await real.clock.sleep(ms, signal);
        const due = pauses.filter(({ atMs }) => atMs <= platform.clock.nowMs());
        pauses = pauses.filter((pause) => !due.includes(pause));
        for (const { look } of due) await look().catch((error) => (fault ??= error));
      };
      const runJob = async (...call) => platform.bus.drained().then(() => real.runJob(...call));
      return { ...real, runJob, clock: { ...real.clock, sleep } };
    },
  });
  const msOf = (day: number, minute = 0) =>
    Date.parse(options.start ?? TICK) + (day * DAY_MINUTES + minute) * MINUTE;
  const goTo = (day: number, minute = 0) =>
    pipeline.clock.sleep(Math.max(0, msOf(day, minute) - pipeline.clock.nowMs()));

  /** Runs a day's night. Each of `looks` is called at the first poll from its minute on. */
  async function night(
    day: number,
    arrivalMinute: number,
    looks: Record<number, () => Promise<unknown>> = {},
  ) {
    await goTo(day);
    pipeline.arrivals.projection = day * DAY_MINUTES + arrivalMinute;
    pauses = Object.entries(looks).map(([minute, look]) => ({ atMs: msOf(day, Number(minute)), look }));
    const ending = await pipeline.run();
    if (fault) throw fault;
    if (pauses.length > 0) throw new Error("The night ended before it was looked at.");
    return ending;
  }

  return { ...pipeline, msOf, goTo, night };
}
