import { compiledFormat, compileSources } from "../features/drift/compile.ts";
import { HIGHTOUCH_NOT_CONFIGURED } from "../integrations/connect.ts";
import { count } from "../lib/text.ts";
import type { Step } from "../runner/step.ts";
import { artifactKey } from "../runs/keys.ts";
import { writeDocument } from "../store/documents.ts";

export const step: Step = {
  skip: ({ config }) => (config.hightouch ? undefined : HIGHTOUCH_NOT_CONFIGURED),
  async run({ run, config, services, withDbt }) {
    const compiled = await withDbt((dbt) => compileSources(dbt, config.retry, services.redact));
    const key = artifactKey(run, "hightouch.json");
    await writeDocument(services.store, key, compiledFormat, {
      ...compiled,
      release: run.release.id,
      run_date: run.run_date,
    });
    return {
      status: "succeeded",
      detail: `Compiled ${count(compiled.sources.length, "model")}`,
      data: { key },
    };
  },
};
