import type { DbtConfig } from "../config/dbt.ts";
import type { SessionOptions } from "../dbt/process/session.ts";
import { workspaceOf } from "../dbt/workspace.ts";
import type { LockHolder } from "../runs/dbt-lock.ts";
import type { Services } from "../runs/services.ts";
import { type Task, taskFolder } from "./record.ts";

export function lockHolderOf({ name, id, by }: Task, handle: string): LockHolder {
  return { id: `${name}/${id}`, purpose: `${name} ${id}, requested by ${by}`, handle };
}

export function sessionOf(
  services: Services,
  task: Task,
  settings: DbtConfig,
  signal: AbortSignal,
): SessionOptions {
  const { store, clock, redact } = services;
  const workspace = workspaceOf(settings, task, services);
  return {
    workspace,
    store,
    clock,
    redact,
    signal,
    dbt: services.dbt(workspace),
    log: (entry) => services.log({ step: task.name, ...entry }),
    folder: taskFolder(task),
    parseCacheKeys: [],
    timeoutMs: settings.timeout.ms,
  };
}
