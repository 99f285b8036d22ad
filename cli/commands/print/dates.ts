// Dates in words, for the terminal: what each dated model holds, and what a backfill will build.
import type { BackfillParts } from "../../../functions/dbt/dates/backfill-plan.ts";
import { type DateRange, dateAt, hourOf, rangesText } from "../../../functions/dbt/dates/spans.ts";
import { Graph } from "../../../functions/dbt/graph.ts";
import { countedNodes, type Plan } from "../../../functions/dbt/plan.ts";
import { listSome } from "../../../functions/lib/text.ts";
import { fillCommand } from "../../../functions/runs/dates/caveats.ts";
import type { DatesSummary } from "../../../functions/runs/dates/missing.ts";

const DAYS_SHOWN = 28;

const has = (ranges: DateRange[], date: string): boolean =>
  ranges.some(({ from, to }) => from <= date && date <= to);

export function datesLines(models: DatesSummary[], job: string): string[] {
  const ends = models.flatMap(({ held, missing, failed }) =>
    [held, missing, failed].flatMap((r) => r.at(-1)?.to ?? []),
  );
  const last = ends.sort().at(-1);
  if (!last) return [];
  const days = Array.from({ length: DAYS_SHOWN }, (_, day) =>
    dateAt(hourOf(last) - (DAYS_SHOWN - 1 - day) * 24),
  );
  const width = Math.max(...models.map(({ name }) => name.length));
  const rows = models.map(({ name, held, missing, failed }) => {
    const marks = days.map((day) =>
      has(failed, day) ? "x" : has(missing, day) ? "o" : has(held, day) ? "#" : ".",
    );
    const words = Object.entries({ holds: held.slice(-3), lacks: missing, failed })
      .filter(([, ranges]) => ranges.length > 0)
      .map(
        ([verb, ranges]) =>
          `${verb} ${verb === "holds" && held.length > 3 ? "…, " : ""}${rangesText(ranges)}`,
      );
    return `  ${name.padEnd(width)}  ${marks.join("")}  ${words.join("; ")}`;
  });
  const isIncomplete = models.some(({ missing, failed }) => missing.length + failed.length > 0);
  return [
    "",
    `Dates from ${days[0]} to ${last} (# held, o missing, x failed, . not due or not known):`,
    ...rows,
    ...(isIncomplete ? [`To fill them: ${fillCommand(job)}`] : []),
  ];
}

export interface PlannedNode {
  name: string;
  reason: string;
}

export type BackfillOutline = Record<"at_start" | "each_date" | "at_end" | "left_out", PlannedNode[]>;

export function outlineBackfill(plan: Plan, parts: BackfillParts): BackfillOutline {
  const graph = new Graph(plan.graph);
  const named = (ids: string[], reason: (id: string) => string): PlannedNode[] =>
    countedNodes(plan, ids).map((id) => ({ name: graph.nameOf(id), reason: reason(id) }));
  const kindOf = (id: string): string => {
    const { traits = [], dates } = plan.graph[id] ?? {};
    if (dates?.batch) return "microbatch";
    const skips = traits.includes("append-only") && !traits.includes("reads-this");
    return skips ? "appends by date, so a date that it holds is skipped" : "incremental by date";
  };
  return {
    at_start: named(parts.first, () => "read by a dated model, and the same on every date"),
    each_date: [
      ...named(parts.dated, kindOf),
      ...named(parts.inputs, () => "read by a dated model, and different on each date"),
    ],
    at_end: named(parts.last, (id) =>
      parts.dated.includes(id) ? "a past date changes its later rows" : "current state",
    ),
    left_out: parts.leftOut.map(({ id, reason }) => ({ name: graph.nameOf(id), reason })),
  };
}

export function outlineLines(outline: BackfillOutline, present: string): string[] {
  const titles: [string, PlannedNode[]][] = [
    ["Once at the start", outline.at_start],
    ["For each date", outline.each_date],
    [`Once at the end, for ${present}`, outline.at_end],
    ["Left out", outline.left_out],
  ];
  return titles.flatMap(([title, nodes]) =>
    [...new Set(nodes.map(({ reason }) => reason))].map((reason) => {
      const names = nodes.filter((node) => node.reason === reason).map(({ name }) => name);
      return `${title}: ${listSome(names, 20)} (${reason})`;
    }),
  );
}
