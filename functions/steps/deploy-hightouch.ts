// After a successful run: compares Hightouch's models with dbt's, deploys what is approved, and triggers syncs.
import { NIGHTLY } from "../config/jobs.ts";
import { checkModels, verdictOn } from "../features/drift/check.ts";
import { compiledFormat } from "../features/drift/compile.ts";
import { connectHightouch, HIGHTOUCH_NOT_CONFIGURED } from "../integrations/connect.ts";
import type { Hightouch, Sync } from "../integrations/hightouch.ts";
import { ServiceError } from "../integrations/service-error.ts";
import { messageOf } from "../lib/errors.ts";
import { suggestion } from "../lib/text.ts";
import { EffectNotAppliedError } from "../runner/effects.ts";
import type { Step, StepContext, StepResult } from "../runner/step.ts";
import { readJobState } from "../runs/job-state.ts";
import { readDocument } from "../store/documents.ts";

/** `behind` has the ids of the Hightouch models whose deploy failed. */
type DeployedModels = StepResult & { behind?: (string | null)[] };

async function deployModels(context: StepContext, hightouch: Hightouch): Promise<DeployedModels> {
  const { run, config, services } = context;
  const key = run.steps["compile-hightouch"]?.data?.key;
  if (typeof key !== "string") {
    return {
      status: "failed",
      detail: "Nothing was deployed, since the step compile-hightouch gave no SQL.",
    };
  }
  const compiled = await readDocument(services.store, key, compiledFormat);
  if (!compiled) {
    return {
      status: "failed",
      detail: "Nothing was deployed, since the SQL has expired. Rerun compile-hightouch first.",
    };
  }
  // Older SQL would look like a change in dbt, and auto_deploy would undo the newer.
  const newestDate = (await readJobState(services, NIGHTLY)).last_built_date ?? "";
  if (compiled.release !== (await services.currentRelease()).id || compiled.run_date < newestDate) {
    return {
      status: "succeeded",
      detail: "The models were not compared, since there is a newer release or night",
    };
  }
  const checked = await checkModels({ services, config, hightouch, compiled, deploys: true });
  for (const what of checked.would) await context.effect(what, async () => undefined);
  const pending = services.suppressEffects ? [] : checked.models.filter(({ status }) => status === "pending");
  const behind = pending.map((model) => model.hightouch_id);
  return { ...verdictOn(checked), data: { deployed: checked.deployed }, behind };
}

async function triggerSync(context: StepContext, hightouch: Hightouch, sync: Sync): Promise<StepResult> {
  const name = sync.slug;
  if (sync.disabled)
    return { status: "warning", detail: `The sync ${name} is disabled, and was not triggered` };
  const trigger = (): Promise<string> =>
    hightouch.trigger(sync.id).catch((error: unknown) => {
      throw error instanceof ServiceError && !error.isOutcomeUnknown
        ? new EffectNotAppliedError(error.message)
        : error;
    });
  try {
    const { state } = await context.once(
      `hightouch-sync-${sync.id}`,
      `trigger the Hightouch sync ${name}`,
      trigger,
    );
    if (state === "outcome-unknown")
      return {
        status: "warning",
        detail: `The sync ${name} may have been triggered, and is not tried again. Look in Hightouch`,
      };
    return {
      status: "succeeded",
      detail: state === "suppressed" ? "" : `Triggered the sync ${name}${state === "done" ? "" : " earlier"}`,
    };
  } catch (error) {
    return { status: "failed", detail: `The sync ${name}: ${messageOf(error)}` };
  }
}

async function triggerSyncs(
  context: StepContext,
  hightouch: Hightouch,
  { behind = [] }: DeployedModels,
): Promise<StepResult[]> {
  const names = context.config.hightouch?.syncs ?? [];
  if (names.length === 0) return [];
  const absent = context.run.waits.find(
    ({ state, on_give_up }) => state === "given-up" && on_give_up === "publish",
  );
  if (absent)
    return [
      {
        status: "warning",
        detail: `No sync was triggered, since the models below ${absent.name} are unbuilt`,
      },
    ];
  const syncs = await hightouch.syncs();
  const results: StepResult[] = [];
  for (const name of names) {
    const sync = syncs.find(({ slug }) => slug === name) ?? syncs.find(({ id }) => id === name);
    if (!sync) {
      const hint = suggestion(
        name,
        syncs.map(({ slug }) => slug),
        3,
      );
      results.push({ status: "failed", detail: `Hightouch has no sync ${name}.${hint}` });
    } else if (behind.includes(sync.modelId)) {
      // It runs once a night, so it is saved for the try in which its SQL is right.
      results.push({ status: "warning", detail: `The sync ${name} waits for its model's deploy` });
    } else results.push(await triggerSync(context, hightouch, sync));
  }
  return results;
}

export const step: Step = {
  skip: ({ config }) => (config.hightouch ? undefined : HIGHTOUCH_NOT_CONFIGURED),
  async run(context) {
    const { hightouch: settings } = context.config;
    if (!settings) return { status: "skipped", detail: HIGHTOUCH_NOT_CONFIGURED };
    const hightouch = connectHightouch(context.services.env, settings, { signal: context.signal });
    const models = await deployModels(context, hightouch);
    const results = [models, ...(await triggerSyncs(context, hightouch, models))];
    const status = (["failed", "warning"] as const).find((worst) =>
      results.some((result) => result.status === worst),
    );
    const detail = results.flatMap((result) => result.detail || []).join("\n");
    return { status: status ?? "succeeded", detail, data: models.data };
  },
};
