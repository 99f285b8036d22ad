import pLimit from "p-limit";
import type { RunContext } from "../runs/context.ts";
import type { Wait } from "../runs/record.ts";
import { applyProbe, settingsOf } from "../runs/waits.ts";

const PROBES_AT_ONCE = 8;

/** Checks the chosen waits, and records what was found. */
export async function probeWaits(context: RunContext, isChosen: (wait: Wait) => boolean): Promise<void> {
  const chosen = context.run.waits.filter(isChosen).flatMap((wait) => settingsOf(context.job, wait) ?? []);
  if (chosen.length === 0) return;
  const probes = await pLimit(PROBES_AT_ONCE).map(chosen, async (settings) => ({
    settings,
    probe: await context.probe(settings),
  }));
  await context.update((run, tools) => {
    for (const { settings, probe } of probes) {
      const wait = run.waits.find(({ name }) => name === settings.name);
      if (wait) applyProbe(run, wait, probe, settings, tools);
    }
  });
}
