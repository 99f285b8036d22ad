// What answers the interpreter's `http.post` and `jobs.run` in a rehearsal: real requests, as Workflows makes them.
import ky, { TimeoutError } from "ky";
import { WorkflowError } from "../../cli/local/workflows/error.ts";
import type { Host } from "../../cli/local/workflows/execute.ts";
import { messageOf } from "../../functions/lib/errors.ts";
import { systemClock } from "../../functions/ports/clock.ts";

const OPERATION_POLL_MS = 250;

interface Operation {
  name: string;
  done?: boolean;
  error?: { message: string };
  response?: unknown;
}

async function request(
  url: string,
  timeoutSeconds: number,
  json?: unknown,
): Promise<{ code: number; body: unknown }> {
  try {
    const method = json === undefined ? "get" : "post";
    const response = await ky(url, {
      method,
      json,
      timeout: timeoutSeconds * 1000,
      retry: 0,
      throwHttpErrors: false,
    });
    const isJson = response.headers.get("content-type")?.startsWith("application/json");
    return { code: response.status, body: await (isJson ? response.json() : response.text()) };
  } catch (error) {
    throw WorkflowError.tagged(
      error instanceof TimeoutError ? "TimeoutError" : "ConnectionError",
      messageOf(error),
    );
  }
}

export function connectors(runEndpoint: string, signal: AbortSignal): Pick<Host, "post" | "runJob"> {
  async function callRun(path: string, body?: unknown): Promise<Operation> {
    const answer = await request(`${runEndpoint}/v2/${path}`, 60, body);
    if (answer.code < 400) return answer.body as Operation;
    throw WorkflowError.tagged("HttpError", `HTTP server responded with error code ${answer.code}`, answer);
  }

  return {
    // The functions are deployed with --no-allow-unauthenticated.
    post: async ({ url, body, timeoutSeconds, audience }) =>
      audience === url ? request(url, timeoutSeconds, body) : { code: 403, body: "Forbidden" },
    async runJob({ name, args, env, taskTimeoutSeconds }) {
      const variables = Object.entries(env).map(([variable, value]) => ({ name: variable, value }));
      const timeout = taskTimeoutSeconds && `${taskTimeoutSeconds}s`;
      let operation = await callRun(`${name}:run`, {
        overrides: { containerOverrides: [{ args, env: variables }], timeout },
      });
      while (!operation.done) {
        await systemClock.sleep(OPERATION_POLL_MS, signal);
        operation = await callRun(operation.name);
      }
      if (operation.error)
        throw WorkflowError.tagged("OperationError", operation.error.message, { operation });
      return operation.response;
    },
  };
}
