// The audit: all is built, and each node that would have been reused is compared with what it was.
import pLimit from "p-limit";
import * as z from "zod";
import { classifyFailure } from "../../dbt/failure-class.ts";
import { Graph } from "../../dbt/graph.ts";
import { type Invocation, isGoodStatus } from "../../dbt/ledger.ts";
import type { ReuseAudit } from "../../dbt/reuse/decision.ts";
import { inputsOf, recordKey } from "../../dbt/reuse/last-success.ts";
import { isKnownToDiffer, rowsIn, wasWrittenBetween } from "../../dbt/table-version.ts";
import { count } from "../../lib/text.ts";
import type { TableVersion } from "../../ports/warehouse.ts";
import type { StepContext } from "../../runner/step.ts";
import { runId } from "../../runs/keys.ts";
import { readRunReuse, runReuseFormat, runReuseKey, undefinedIfDamaged } from "../../runs/reuse/decisions.ts";
import type { NodeRecords } from "../../runs/reuse/fingerprints.ts";
import { defineFormat, readDocument, writeDocument } from "../../store/documents.ts";
import { readRowsDigest } from "../../warehouse/rows-digest.ts";
import type { DecidedReuse } from "./reuse.ts";
import type { Versions } from "./versions.ts";

/** `before` is the count without `run`, whose later builds may still find a difference. */
export const cleanAuditsFormat = defineFormat(1, { run: z.string(), before: z.number(), count: z.number() });

type Finding = { result: "same" } | { result: "different" | "unchecked"; detail: string };
type FinishAudit = (invocation: Invocation, made: NodeRecords, after: Versions) => Promise<void>;

function compareRows(before: TableVersion, after: TableVersion): Finding {
  for (const version of [before, after])
    if (version.state === "unknown") return { result: "unchecked", detail: version.reason };
  if (!isKnownToDiffer(before, after)) return { result: "same" };
  const [was, is] = [rowsIn(before), rowsIn(after)];
  const counted = was !== undefined && is !== undefined && was !== is;
  return {
    result: "different",
    detail: counted
      ? `it had ${count(was, "row")}, and now has ${count(is, "row")}`
      : "its rows or columns differ",
  };
}

const wasLoaded = (before: TableVersion, after: TableVersion): boolean =>
  isKnownToDiffer(before, after) || wasWrittenBetween(before, after);

function testResult(status: string | undefined, failures = 0): string {
  if (status !== "warn" && status !== "fail")
    return failures > 0 ? `passed with ${count(failures, "row")}` : "passed";
  return `${status}ed on ${count(failures, "row")}`;
}

export async function beginAudit(
  context: StepContext,
  reuse: DecidedReuse,
  building: Set<string>,
): Promise<FinishAudit> {
  const { plan, records, set, versions, warehouse } = reuse;
  const graph = new Graph(plan.graph);
  const audited = set.reusable.filter((id) => building.has(id));
  const tables = audited.flatMap((id) => {
    const { relation, materialized } = plan.graph[id] ?? {};
    return relation && materialized !== "view" ? [{ id, relation }] : [];
  });
  const readRows = async (from: Versions): Promise<Map<string, TableVersion>> =>
    new Map(
      await pLimit(8).map(
        tables,
        async ({ id, relation }) => [id, await readRowsDigest(warehouse, relation, from.output(id))] as const,
      ),
    );
  const rowsBefore = await readRows(versions);

  return async (invocation, made, after) => {
    const rowsAfter = await readRows(after);
    // Tomorrow's run would have seen such a load, so it is no mistake of reuse.
    const loaded = graph.withDescendants(
      audited
        .flatMap((id) => inputsOf(graph, id))
        .filter((id) => !building.has(id) && wasLoaded(versions.input(id), after.input(id))),
    );
    const judge = (id: string): Finding => {
      const [last, now] = [records, made].map((from) => from.get(recordKey(plan, id)));
      const { status = "skipped", failures = 0, message = "" } = invocation.nodes[id] ?? {};
      if (loaded.has(id)) return { result: "unchecked", detail: "an input changed during the build" };
      if (
        status === "fail" ||
        (isGoodStatus(status) && (status !== last?.status || failures !== (last.failures ?? 0)))
      )
        return {
          result: "different",
          detail: `it ${testResult(last?.status, last?.failures)} last time, and ${testResult(status, failures)} now`,
        };
      if (status === "error" && classifyFailure(message, context.config.retry).class !== "transient")
        return { result: "different", detail: "its build now fails" };
      if (!now) return { result: "unchecked", detail: "its build did not finish cleanly" };
      const [was, is] = [rowsBefore.get(id), rowsAfter.get(id)];
      if (was && is) return compareRows(was, is);
      const isOtherView = plan.graph[id]?.materialized === "view" && now.compiled !== last?.compiled;
      return isOtherView ? { result: "different", detail: "its SQL differs" } : { result: "same" };
    };
    await saveAudit(context, new Map(audited.map((id) => [id, judge(id)])));
  };
}

async function saveAudit(
  { services: { store, redact }, run, log }: StepContext,
  findings: Map<string, Finding>,
): Promise<void> {
  const stored = (await readRunReuse(store, run)) ?? { nodes: {} };
  const { same = [], different = [], unchecked = [] } = stored.audit ?? {};
  const audit: Omit<ReuseAudit, "clean_in_a_row"> = {
    same: same.filter((id) => !findings.has(id)),
    different,
    unchecked: unchecked.filter(({ unique_id }) => !findings.has(unique_id)),
  };
  for (const [unique_id, finding] of findings) {
    if (finding.result === "same") audit.same.push(unique_id);
    else audit[finding.result].push({ unique_id, detail: redact(finding.detail) });
    if (finding.result === "different")
      log({
        severity: "WARNING",
        message: `Reuse would have been wrong about ${unique_id}: ${finding.detail}.`,
      });
  }
  const key = `latest/${run.job}/audits.json`;
  const last = await readDocument(store, key, cleanAuditsFormat).catch(undefinedIfDamaged);
  const before = (last?.run === runId(run) ? last.before : last?.count) ?? 0;
  const clean_in_a_row = audit.different.length > 0 ? 0 : before + (audit.same.length > 0 ? 1 : 0);
  await writeDocument(store, key, cleanAuditsFormat, { run: runId(run), before, count: clean_in_a_row });
  await writeDocument(store, runReuseKey(run), runReuseFormat, {
    ...stored,
    audit: { ...audit, clean_in_a_row },
  });
}
