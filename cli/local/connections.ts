// What answers `http.post` and `jobs.run` on a laptop: the deployed handlers, called directly, and the job entry.

import { handleCall } from "../../functions/handlers/calls.ts";
import type { Platform } from "../../functions/ports/platform.ts";
import { type Connections, LOCAL_FUNCTIONS_URL } from "./executions.ts";
import type { LocalJobs } from "./jobs.ts";
import { WorkflowError } from "./workflows/error.ts";

export const stepOf = (url: string): string => url.slice(LOCAL_FUNCTIONS_URL.length);

export function connectionsTo(platform: Platform, jobs: LocalJobs): Connections {
  return {
    clock: platform.clock,
    async post({ url, body }) {
      // Through JSON, as on the wire.
      return JSON.parse(JSON.stringify(await handleCall(platform, stepOf(url), body)));
    },
    async runJob({ name, args: [request = ""], taskTimeoutSeconds = 600 }) {
      const handle = await jobs.start(name, JSON.parse(request));
      const timeout = setTimeout(() => jobs.cancel(handle), taskTimeoutSeconds * 1000);
      const succeeded = await jobs.finished(handle).finally(() => clearTimeout(timeout));
      if (!succeeded) throw WorkflowError.tagged("OperationError", "The job's process failed or was killed.");
      return {};
    },
  };
}
