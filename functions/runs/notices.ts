// What a run says to people, as plain text. The terminal and the log both show these words.
import { NIGHTLY } from "../config/jobs.ts";
import { count, formatDuration, formatNumber, listSome, shorten } from "../text.ts";
import { hasData } from "./record.ts";
import { describeSources } from "./sources.ts";
import type { FailureView, RunView } from "./view.ts";

const MAX_FAILURES_SHOWN = 10;
const MODE_LABELS = { prod: "", "dry-run": "Dry run: ", simulate: "Simulation: " };

/** One sentence that says whether the data is ready. */
export function headline(view: RunView): string {
  const subject = `${view.job === NIGHTLY ? "data" : `${view.job} data`} for ${view.run_date}`;
  const named = (state: string): string =>
    listSome(view.waits.filter((wait) => wait.state === state).map(({ name }) => name));
  const failedSteps = view.steps.filter(({ status }) => status === "failed").map(({ name }) => name);
  const caveats = [
    named("given-up") && `${named("given-up")} did not arrive`,
    failedSteps.length > 0 && `${listSome(failedSteps)} failed`,
  ].filter(Boolean);
  const ready = view.mode === "prod" ? "is ready" : "would be ready";
  const sentences = {
    running: `The ${subject} is being built.`,
    waiting: `The ${subject} is waiting for ${named("waiting")}.`,
    succeeded: `The ${subject} ${ready}.`,
    degraded: `The ${subject} ${ready}, but ${caveats.join(", and ")}.`,
    failed: `The ${subject} is not ready: the run failed.`,
    cancelled: `The ${subject} is not ready: the run was cancelled.`,
  };
  return MODE_LABELS[view.mode] + sentences[view.status];
}

export function nodesLine({ nodes, mode }: RunView): string {
  const rest = [
    nodes.failed > 0 && `${formatNumber(nodes.failed)} failed`,
    nodes.unbuilt > 0 && `${formatNumber(nodes.unbuilt)} unbuilt`,
  ];
  const done = `${formatNumber(nodes.succeeded)} of ${count(nodes.planned, "node")} ${mode === "dry-run" ? "compiled" : "built"}`;
  return [done, ...rest].filter(Boolean).join(", ");
}

function failureLines(failure: FailureView): string[] {
  const place = [failure.file, failure.owner && `owner: ${failure.owner}`].filter(Boolean).join(", ");
  const tries = failure.attempts > 0 ? `, ${count(failure.attempts, "try", "tries")}` : "";
  return [
    `${failure.name}${place ? ` (${place})` : ""} failed. ${failure.class}: ${failure.reason}${tries}.`,
    ...shorten(failure.message, 2000)
      .split("\n")
      .map((line) => `  ${line}`),
    ...(failure.blocks.length > 0 ? [`  It blocks ${listSome(failure.blocks)}.`] : []),
  ];
}

/** What went wrong, and the command that resumes. */
export function alertLines(view: RunView): string[] {
  const open = view.failures.filter(({ recovered }) => !recovered);
  return [
    ...(view.reason ? [view.reason] : []),
    ...open.slice(0, MAX_FAILURES_SHOWN).flatMap(failureLines),
    ...(open.length > MAX_FAILURES_SHOWN
      ? [`And ${count(open.length - MAX_FAILURES_SHOWN, "more failure")}.`]
      : []),
    `To resume: ${view.resume_command}`,
  ];
}

/** The facts under the headline, apart from the steps. */
export function summaryLines(view: RunView, nowMs: number): string[] {
  const tookMs = (view.ended_at ? Date.parse(view.ended_at) : nowMs) - Date.parse(view.started_at);
  const recovered = view.failures
    .filter((failure) => failure.recovered)
    .map(({ name, reason }) => `${name} (${reason})`);
  const doubled = view.may_have_duplicates;
  const hasStopped = view.path !== null && !hasData(view.status);
  return [
    [nodesLine(view), view.path, formatDuration(tookMs)].filter(Boolean).join("; "),
    ...(view.sources.length > 0 ? [`Sources: ${describeSources(view.sources)}`] : []),
    ...(recovered.length > 0 ? [`Recovered: ${listSome(recovered)}`] : []),
    ...(doubled.length > 0
      ? [
          `Check for duplicate rows, as dbt was stopped while it may have been appending to: ${doubled.join(", ")}`,
        ]
      : []),
    ...(hasStopped ? alertLines(view) : []),
  ];
}
