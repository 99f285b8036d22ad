// Puts resources in place, each as soon as what it needs is there.
import pLimit, { type LimitFunction } from "p-limit";
import { messageOf } from "../../functions/lib/errors.ts";
import { grantNamed } from "../../infra/grants.ts";
import { type GcloudCommand, keyOf, type Resource } from "../../infra/resource.ts";

const AT_ONCE = 8;

export interface DeployProgress {
  started(label: string): void;
  finished(label: string, outcome: "done" | "failed"): void;
  note(line: string): void;
}

export async function reporting<T>(
  progress: DeployProgress,
  label: string,
  work: () => Promise<T>,
): Promise<T> {
  progress.started(label);
  try {
    const result = await work();
    progress.finished(label, "done");
    return result;
  } catch (error) {
    progress.finished(label, "failed");
    throw error;
  }
}

export function stepsOf(
  resource: Resource,
  isPresent: boolean,
): { command: GcloudCommand; saveAs?: string }[] {
  const first = isPresent ? resource.update : resource.create;
  return [...(first ? [{ command: first }] : []), ...(resource.configure ?? [])];
}

export function withPlaceholders(command: GcloudCommand, values: Record<string, string>): GcloudCommand {
  return command.map((word) => word.replace(/__[A-Z_]+?__/g, (name) => values[name] ?? name));
}

export async function runSteps(
  steps: ReturnType<typeof stepsOf>,
  known: Record<string, string>,
  run: (command: GcloudCommand) => Promise<string>,
): Promise<void> {
  const values = { ...known };
  for (const { command, saveAs } of steps) {
    const output = await run(withPlaceholders(command, values));
    if (!saveAs) continue;
    values[saveAs] = output.trim();
    if (!values[saveAs]) throw new Error(`gcloud ${command.join(" ")} printed nothing.`);
  }
}

/** A failure holds back only what needs it, so that one deploy gets as far as it can. Throws them all at the end. */
export async function applyInOrder(
  pending: Resource[],
  apply: (resource: Resource) => Promise<void>,
  signal?: AbortSignal,
): Promise<void> {
  const slots = pLimit(AT_ONCE);
  const policies = new Map<string, LimitFunction>();
  const outcomes = new Map<string, Promise<boolean>>();
  const failures: string[] = [];

  /** Two changes to one policy at the same time collide. */
  function queueFor(resource: Resource): LimitFunction {
    const grant = grantNamed(resource.name);
    const onProject = resource.kind === "agent" || grant?.on === "project";
    const policy = onProject ? "project" : grant ? `${grant.on} ${grant.target}` : keyOf(resource);
    const queue = policies.get(policy) ?? pLimit(1);
    policies.set(policy, queue);
    return queue;
  }

  async function applyWhenReady(resource: Resource): Promise<boolean> {
    const needed = await Promise.all((resource.needs ?? []).map((key) => outcomes.get(key) ?? true));
    if (needed.includes(false)) return false;
    try {
      await queueFor(resource)(() => slots(() => (signal?.aborted ? undefined : apply(resource))));
      return true;
    } catch (error) {
      failures.push(`${keyOf(resource)} failed: ${messageOf(error)}`);
      return false;
    }
  }

  // Each starts only after this loop, when all are known, whatever their order.
  for (const resource of pending)
    outcomes.set(keyOf(resource), Promise.resolve(resource).then(applyWhenReady));
  await Promise.all(outcomes.values());
  if (signal?.aborted) throw new Error("The deploy was stopped. Run `sunup deploy` again to resume it.");
  if (failures.length > 0)
    throw new Error([...failures, "Fix that, and run `sunup deploy` again. It resumes here."].join("\n\n"));
}
