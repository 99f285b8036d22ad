// One clean-up from start to finish: record the project, survey the warehouse, drop what is due, and report.
import pLimit from "p-limit";
import type { Manifest } from "../../dbt/manifest.ts";
import { messageOf, PermanentError } from "../../lib/errors.ts";
import { count, listSome } from "../../lib/text.ts";
import { type Catalog, type Relation, requirePart, type Warehouse } from "../../ports/warehouse.ts";
import { retryingAfterOthers } from "./drop-order.ts";
import { ProjectRelations } from "./project-relations.ts";
import { type CleanupRun, saveProjectHistory } from "./state.ts";
import type { Candidate, CleanupContext, Survey } from "./survey.ts";

export interface CleanupInputs extends CleanupRun, Pick<CleanupContext, "code" | "incomplete"> {
  warehouse: Warehouse;
  /** This run's own. */
  manifest: Manifest;
  confirmedProjectName?: string;
  configured: Relation[];
}

export interface DropOptions {
  /** False only reports. */
  drop: boolean;
  /** Does it and returns true, or returns false where effects are suppressed. */
  effect(what: string, act: () => Promise<void>): Promise<boolean>;
  signal: AbortSignal;
}

export interface CleanupFinding {
  name: string;
  fate: "dropped" | "would be dropped" | "due" | "kept" | "not dropped";
  reason?: string;
}

export interface CleanupReport {
  findings: CleanupFinding[];
  /** Each of these makes the step fail. */
  problems: string[];
  warnings: string[];
}

const CONCURRENT_DROPS = 8;
/** With their reasons, about what fits in a step's detail. */
const MAX_NAMED = 200;

export async function prepareCleanup(inputs: CleanupInputs): Promise<CleanupContext> {
  const { manifest, warehouse } = inputs;
  const { name } = warehouse.dialect;
  const adapter = manifest.metadata.adapter_type ?? name;
  if (adapter !== name) {
    throw new PermanentError(`dbt's manifest is for ${adapter}, not ${name}, so nothing was dropped.`);
  }
  const project = new ProjectRelations(manifest);
  return {
    ...inputs,
    catalog: requirePart(warehouse, "catalog"),
    project,
    history: await saveProjectHistory(inputs, manifest, project, inputs.confirmedProjectName),
  };
}

export async function dropCandidates(
  catalog: Catalog,
  { candidates, overCap, warnings, afterDrops }: Survey,
  { drop, effect, signal }: DropOptions,
): Promise<CleanupReport> {
  const capMessages = overCap.map(
    (reason) => `${reason}. Check the list, then raise max_share to drop them.`,
  );
  const problems = drop ? [...capMessages] : [];
  const limit = pLimit(CONCURRENT_DROPS);
  const limited = (act: () => Promise<void>): Promise<void> =>
    limit(() => (signal.aborted ? Promise.reject(new Error("The step was stopped.")) : act()));

  const inOrder = retryingAfterOthers();

  // Table by table and never with CASCADE, so that a table created since the survey saves its schema.
  const remove = async ({ tables, schema }: Candidate): Promise<void> => {
    const drops = await Promise.allSettled(
      tables.map((table) => inOrder(() => limited(() => catalog.dropTable(table)))),
    );
    for (const outcome of drops) if (outcome.status === "rejected") throw outcome.reason;
    if (schema) await limited(() => catalog.dropSchema(schema));
  };

  const dropIfDue = async (candidate: Candidate): Promise<CleanupFinding> => {
    const { name, keptBecause } = candidate;
    if (keptBecause) return { name, fate: "kept", reason: keptBecause };
    if (!drop) return { name, fate: "due" };
    if (overCap.length > 0) return { name, fate: "not dropped", reason: "over max_share" };
    try {
      const isDone = await effect(`drop ${name}`, () => remove(candidate));
      return { name, fate: isDone ? "dropped" : "would be dropped" };
    } catch (error) {
      problems.push(`Could not drop ${name}. ${messageOf(error)}`);
      return { name, fate: "not dropped", reason: "the drop failed" };
    }
  };
  const findings = await Promise.all(candidates.map(dropIfDue));
  await afterDrops?.(
    candidates.filter((_, at) => findings[at]?.fate === "dropped").flatMap(({ tables }) => tables),
  );
  return { findings, problems, warnings: drop ? [...warnings] : [...warnings, ...capMessages] };
}

const HEADINGS: Record<CleanupFinding["fate"], string> = {
  dropped: "Dropped",
  "would be dropped": "Would drop",
  "not dropped": "Not dropped",
  due: "Due, once drop is true",
  kept: "Kept",
};

export function describeFindings(findings: CleanupFinding[], noun: string, fullList: string): string {
  if (findings.length === 0) return `No ${noun}s.`;
  const groups = Object.entries(HEADINGS).flatMap(([fate, heading]) => {
    const names = findings
      .filter((finding) => finding.fate === fate)
      .map(({ name, reason }) => (reason ? `${name} (${reason})` : name));
    return names.length > 0 ? `${heading}: ${listSome(names, MAX_NAMED)}.` : [];
  });
  return `${count(findings.length, noun)}. ${groups.join(" ")}${findings.length > MAX_NAMED ? ` All are in ${fullList}` : ""}`;
}
