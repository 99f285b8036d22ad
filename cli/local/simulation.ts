// A simulated night on a laptop: the virtual clock, and what a scenario does to the workflow's calls.
import { dispatch } from "../../functions/commands/dispatch.ts";
import { handleCall, runJob } from "../../functions/handlers/calls.ts";
import { type Clock, isoTime } from "../../functions/ports/clock.ts";
import type { Platform } from "../../functions/ports/platform.ts";
import type { Store } from "../../functions/ports/store.ts";
import { releaseDbtLock, takeDbtLock } from "../../functions/runs/dbt-lock.ts";
import { storeUnder } from "../../functions/runs/modes/own-state.ts";
import type { RunRef } from "../../functions/runs/record.ts";
import { servicesFor } from "../../functions/runs/services.ts";
import type { Scenario } from "../../functions/simulation/scenario.ts";
import { connectionsTo, stepOf } from "./connections.ts";
import type { Connections } from "./executions.ts";
import type { LocalPlatform } from "./platform.ts";
import { virtualClock } from "./virtual-clock.ts";
import { WorkflowError } from "./workflows/error.ts";

export interface Simulation {
  clock: Clock;
  connect(platform: LocalPlatform): Connections;
}

const OTHER_DBT = "another dbt, as the scenario says";

/** A container that dies right after its first write, which is its claim. */
function dyingAfterClaim(platform: Platform): Platform {
  const write: Store["write"] = async (...args) => {
    await platform.store.write(...args);
    throw new Error("The container crashed, as the scenario says.");
  };
  return { ...platform, store: { ...storeUnder(platform.store, ""), write } };
}

export function simulation(scenario: Scenario, startMs: number): Simulation {
  const clock = virtualClock(startMs);
  const interruptions = scenario.interruptions.map((entry) => ({ ...entry, left: entry.times ?? Infinity }));
  const commands = [...scenario.commands];

  function interruptionOf(step: string): string | undefined {
    const next = interruptions.find((entry) => entry.step === step && entry.left > 0);
    if (next) next.left--;
    return next?.kind;
  }

  async function holdDbtLock(platform: LocalPlatform, { execution }: RunRef): Promise<void> {
    const services = servicesFor(platform, "simulate");
    const isBusy = clock.nowMs() < startMs + (scenario.dbt_busy_for?.ms ?? 0);
    await (isBusy
      ? takeDbtLock(services, { id: OTHER_DBT, purpose: OTHER_DBT, execution })
      : releaseDbtLock(services, OTHER_DBT));
  }

  async function sendCommands(
    platform: LocalPlatform,
    { job, scheduled_at, mode }: RunRef,
    dueMs: number,
  ): Promise<void> {
    // Workflows takes its time over a cancel, so the execution still makes its next call.
    const withoutCancel = {
      ...platform,
      executions: { ...platform.executions, cancel: async () => undefined },
    };
    while (commands[0] && commands[0].after.ms <= dueMs) {
      const { after: _after, ...keys } = commands.shift() ?? {};
      const origin = { by: "the scenario", publishedAt: isoTime(clock.nowMs()), fromScheduler: false };
      const runName = Object(keys).command === "backfill" ? {} : { job, scheduled_at };
      const reply = await dispatch(withoutCancel, { ...keys, ...runName, mode }, origin);
      const ending = await platform.executions.finished(reply.execution ?? "");
      platform.log({ severity: "INFO", message: Object(ending?.result).message ?? reply.message });
    }
  }

  function connect(platform: LocalPlatform): Connections {
    const real = connectionsTo(platform, platform.jobs);
    return {
      clock,
      async post(request) {
        const step = stepOf(request.url);
        const { run } = request.body as { run?: RunRef };
        if (run) await sendCommands(platform, run, clock.nowMs() - startMs);
        if (run && step === "prepare") await holdDbtLock(platform, run);
        const interruption = interruptionOf(step);
        if (interruption === "unreachable")
          return { code: 503, body: { error: `${step} is unreachable, as the scenario says.` } };
        if (interruption === "crash") return handleCall(dyingAfterClaim(platform), step, request.body);
        const answer = await real.post(request);
        if (run && step === "finish") await sendCommands(platform, run, Infinity);
        return answer;
      },
      async runJob(request) {
        const call = JSON.parse(request.args[0] ?? "");
        const interruption = interruptionOf(call.step);
        if (!interruption) return real.runJob(request);
        if (interruption === "crash") {
          const job = { handle: "crashed", signal: new AbortController().signal };
          await runJob(dyingAfterClaim(platform), call, job).catch(() => undefined);
        }
        throw WorkflowError.tagged(
          "OperationError",
          `The job failed (${interruption}), as the scenario says.`,
        );
      },
    };
  }

  return { clock, connect };
}
