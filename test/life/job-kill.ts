// Kills sunup's own job. Here a job is a call in this process, so a killed one is one that can no longer do anything.
import type { ModelPipeline } from "../support/model-dbt/pipeline.ts";

/**
 * The next jobs die once: at their `write`th write to the store, or else together with a dbt that is killed.
 * Gives the function that ends this, and says where the job died.
 */
export function killJob({ platform }: ModelPipeline, write = Infinity): () => string | undefined {
  const { store, dbt, jobs } = platform;
  let state: "no-job" | "alive" | "dead" = "no-job";
  let place: string | undefined;
  let writes = 0;
  function die(where: string): void {
    if (place === undefined && state === "alive") [state, place] = ["dead", where];
  }
  function requireAlive(): void {
    if (state === "dead") throw new Error("The job was killed.");
  }

  platform.store = new Proxy(store, {
    get(own, name) {
      if (name === "locate") return (key: string) => own.locate(key);
      if (typeof own[name] !== "function") return own[name];
      return async (...args: unknown[]) => {
        if (name === "write" && state === "alive" && ++writes === write) die(`before it wrote ${args[0]}`);
        requireAlive();
        return own[name](...args);
      };
    },
  });
  platform.dbt = (workspace) => {
    const own = dbt(workspace);
    return {
      ...own,
      async run(command, io) {
        requireAlive();
        const exit = await own.run(command, io);
        if (exit.signal) die("together with dbt");
        return exit;
      },
    };
  };
  const { start, finished } = jobs;
  jobs.start = (...args) => {
    state = "alive";
    return start(...args);
  };
  jobs.finished = (handle) =>
    finished(handle).finally(() => {
      state = "no-job";
    });
  return () => {
    Object.assign(platform, { store, dbt });
    Object.assign(jobs, { start, finished });
    return place;
  };
}
