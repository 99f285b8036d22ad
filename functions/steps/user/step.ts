// A step from sunup.yml: the user's own command, dbt operation or HTTP call.

import type { UserStep } from "../../config/steps/user-steps.ts";
import { messageOf, PermanentError } from "../../lib/errors.ts";
import { formatDuration } from "../../lib/text.ts";
import { EffectNotAppliedError } from "../../runner/effects.ts";
import type { Step, StepContext } from "../../runner/step.ts";
import { artifactKey } from "../../runs/keys.ts";
import { caveatDigest } from "../../status/caveats.ts";
import { viewRun } from "../../status/view.ts";
import { actionOf, type RunFacts } from "./actions.ts";

async function factsOf(context: StepContext, step: UserStep): Promise<RunFacts> {
  const { run, services } = context;
  const view = await viewRun(context, { asIfEnded: step.when !== "before-build" });
  const locate = (name: string): string => services.store.locate(artifactKey(run, name));
  return {
    job: run.job,
    run_date: run.run_date,
    scheduled_at: run.scheduled_at,
    status: view.status,
    ...caveatDigest(view),
    artifacts: view.artifacts,
    manifest: locate("manifest.json"),
    run_results: locate("run_results.json"),
  };
}

export function userStep(step: UserStep): Step {
  return {
    async run(context) {
      const action = actionOf(step, context, await factsOf(context, step));
      const timeout = AbortSignal.timeout(step.timeout.ms);
      const act = (): Promise<void> =>
        action.act(AbortSignal.any([context.signal, timeout])).catch((error) => {
          const message = timeout.aborted
            ? `It was stopped at its timeout of ${formatDuration(step.timeout.ms)}.`
            : messageOf(error);
          // Its failure is known and reported, so the person who resumes the run means it to be tried again.
          throw new EffectNotAppliedError(message);
        });
      const done = { status: "succeeded", detail: action.what } as const;
      if (step.repeatable) {
        await context.effect(action.what, act);
        return done;
      }

      const { attempt, request } = context.run;
      const id =
        step.when === "on-failure" || request.step === step.name
          ? `step:${step.name}:${attempt}`
          : `step:${step.name}`;
      if ((await context.once(id, action.what, act)).state !== "outcome-unknown") return done;
      await context.update(({ effects }) => delete effects[id]);
      throw new PermanentError(
        "An earlier try was cut short, and may have taken effect. Check that; the next resume runs it again.",
      );
    },
  };
}
