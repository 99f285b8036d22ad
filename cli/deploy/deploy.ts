import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { CloudConfig } from "../../functions/config/cloud.ts";
import { resourceNames } from "../../functions/gcp/environment.ts";
import { messageOf, UsageError } from "../../functions/lib/errors.ts";
import { isoTime } from "../../functions/ports/clock.ts";
import { APIS } from "../../infra/apis.ts";
import { keyOf, type Resource } from "../../infra/resource.ts";
import { belongsToSite } from "../../infra/resources.ts";
import { applyInOrder, reporting, runSteps, stepsOf } from "./apply.ts";
import { exists, fingerprintOf, isRemovable, pendingResources, recordedResources } from "./changes.ts";
import { applyDataset } from "./dataset.ts";
import { writeFiles } from "./file-set.ts";
import { type Inventory, namesIn, takeInventory } from "./inventory.ts";
import { type Journal, withJournal } from "./journal.ts";
import { type DeployPlan, enableCommand } from "./plan.ts";
import { removeResources } from "./remove.ts";
import { activeRunStartsMs, lookUpPlaceholders, type Session } from "./session.ts";

export interface DeployOptions {
  /** Applies even what the record says is unchanged, which undoes edits made by hand. */
  force?: boolean;
  /** Starts nothing more, and lets what is under way end. */
  signal?: AbortSignal;
}

export interface Deployed {
  release: string;
  applied: string[];
  unchanged: number;
  removed: string[];
  /** Why the site was not deployed. The pipeline is live all the same. */
  site_error?: string;
}

export async function missingApis({ gcloud }: Session): Promise<string[]> {
  const enabled = namesIn(await gcloud(["services", "list", "--format=value(config.name)", "--enabled"]));
  return APIS.filter((api) => !enabled.has(api));
}

export function namedSecrets({ secrets, secret_files, image }: CloudConfig): string[] {
  return [...new Set([secrets, secret_files, image.build_secrets].flatMap((named) => Object.values(named)))];
}

export function createSecretAdvice(name: string, project: string): string {
  return `printf %s "$VALUE" | gcloud secrets create ${name} --data-file=- --project=${project}`;
}

/** Enables the APIs, lists what exists, and makes the bucket, since the marker lives there. */
async function prepare(plan: DeployPlan, session: Session): Promise<Inventory> {
  const { gcloud, cloud, progress, access } = session;
  const apis = await missingApis(session);
  if (apis.length > 0) {
    await reporting(progress, "enable APIs", () => gcloud(enableCommand(apis)));
    access.noteChange();
  }
  const label = `look at ${cloud.project}`;
  const inventory = await reporting(progress, label, () =>
    access.retry(label, () => takeInventory(gcloud, cloud)),
  );
  const secrets = namedSecrets(plan.project.cloud).filter((name) => !inventory.secret?.has(name));
  if (secrets.length > 0) {
    const advice = secrets.map((name) => `  ${createSecretAdvice(name, cloud.project)}`);
    throw new UsageError(
      [`sunup.yml names secrets that ${cloud.project} doesn't have. Create each:`, ...advice].join("\n"),
    );
  }
  const bucket = plan.resources.find(
    ({ kind, name }) => kind === "bucket" && name === resourceNames(cloud).bucket,
  );
  if (bucket?.create && !exists(bucket, inventory)) {
    await gcloud(bucket.create);
    inventory.bucket?.add(bucket.name);
  }
  return inventory;
}

async function removeRetired(
  plan: DeployPlan,
  inventory: Inventory,
  journal: Journal,
  session: Session,
): Promise<string[]> {
  const wanted = new Set(plan.resources.map(keyOf));
  const unwanted = recordedResources(journal.resources, session.cloud).filter((id) => !wanted.has(keyOf(id)));
  if (unwanted.length === 0) return [];
  const nowMs = session.clock.nowMs();
  const startsMs = await activeRunStartsMs(session);
  const removable = unwanted.filter((id) => {
    const entry = { fingerprint: null, retired_at: isoTime(nowMs), ...journal.resources[keyOf(id)] };
    journal.resources[keyOf(id)] = entry;
    return isRemovable(id, Date.parse(entry.retired_at), nowMs, startsMs);
  });
  return removeResources(removable, inventory, journal, session);
}

export async function deploy(
  plan: DeployPlan,
  session: Session,
  { force, signal }: DeployOptions = {},
): Promise<Deployed> {
  if (plan.release.faults.length > 0) throw new UsageError(plan.release.faults.join("\n"));
  const { gcloud, cloud, progress, access, clock } = session;
  const cwd = mkdtempSync(join(tmpdir(), "sunup-deploy-"));
  try {
    // First of all, so that a file edited during the deploy doesn't enter a release that was named without it.
    writeFiles(plan.files, cwd);
    const inventory = await prepare(plan, session);
    const placeholders = await access.retry("look up the project", () => lookUpPlaceholders(session));

    return await withJournal(session, async (journal) => {
      const changed = new Set(pendingResources(plan.resources, inventory, journal.resources));
      /** The watchdog expects no run from before its schedule was made or changed. */
      const sinceOf = (resource: Resource): string | undefined =>
        resource.kind === "schedule" && changed.has(resource)
          ? isoTime(clock.nowMs())
          : journal.resources[keyOf(resource)]?.since;

      async function apply(resource: Resource): Promise<void> {
        const key = keyOf(resource);
        const steps = stepsOf(resource, exists(resource, inventory) ?? false);
        await runSteps(steps, placeholders, async (command) => {
          const output = await access.retry(key, () => gcloud(command, { cwd }), signal);
          if (changed.has(resource) && ["account", "agent", "grant"].includes(resource.kind))
            access.noteChange();
          return output;
        });
        const { dataset } = resource;
        if (dataset) await access.retry(key, () => applyDataset(gcloud, cloud, dataset), signal);
        journal.resources[key] = { fingerprint: fingerprintOf(resource), since: sinceOf(resource) };
      }

      const pending = force ? plan.resources : [...changed];
      for (const key of plan.resources.map(keyOf)) delete journal.resources[key]?.retired_at;
      for (const resource of pending)
        journal.resources[keyOf(resource)] = { fingerprint: null, since: sinceOf(resource) };
      await journal.save();
      const isUnfinished = (resource: Resource): boolean => !journal.resources[keyOf(resource)]?.fingerprint;
      const site_error = await applyInOrder(
        pending,
        async (resource) => {
          // Only a deploy that still holds the marker may switch the release.
          if (resource.kind === "release") await journal.save();
          await reporting(progress, keyOf(resource), () => apply(resource));
        },
        signal,
      ).then(
        () => undefined,
        (error: unknown) => {
          if (signal?.aborted || !pending.filter(isUnfinished).every(belongsToSite)) throw error;
          return messageOf(error);
        },
      );
      return {
        site_error,
        release: plan.release.stored.id,
        applied: pending.filter((resource) => !isUnfinished(resource)).map(keyOf),
        unchanged: plan.resources.length - pending.length,
        removed: await removeRetired(plan, inventory, journal, session).catch((error: unknown) => {
          throw new Error(
            `Release ${plan.release.stored.id} is live, but something old could not be removed: ${messageOf(error)}`,
          );
        }),
      };
    });
  } finally {
    rmSync(cwd, { recursive: true, force: true });
  }
}
