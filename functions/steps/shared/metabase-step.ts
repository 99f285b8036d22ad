// What the three Metabase steps share.
import type { MetabaseConfig } from "../../config/integrations/metabase.ts";
import { connectMetabase, type Metabase } from "../../integrations/metabase/client.ts";
import type { Step, StepContext, StepResult } from "../../runner/step.ts";

type With<Key extends keyof MetabaseConfig> = MetabaseConfig & Required<Pick<MetabaseConfig, Key>>;

/** A step that the config's `key` turns on. */
export function metabaseStep<Key extends "database" | "warm" | "send">(
  key: Key,
  run: (context: StepContext, metabase: Metabase, config: With<Key>) => Promise<StepResult>,
): Step {
  return {
    skip({ config }) {
      if (!config.metabase) return "Metabase is not configured";
      return config.metabase[key] ? undefined : `metabase.${key} is not set`;
    },
    async run(context) {
      const { env, suppressEffects } = context.services;
      // A laptop need not hold the key to a service that it won't change.
      if (suppressEffects && !env.METABASE_API_KEY?.trim()) {
        return { status: "warning", detail: "Metabase was not checked: $METABASE_API_KEY is not set." };
      }
      const config = context.config.metabase as With<Key>;
      return run(context, connectMetabase(env, config, { signal: context.signal }), config);
    },
  };
}
