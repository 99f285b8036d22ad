// A run's heartbeat, alerts and summary, drawn for Slack from its view.
import type { SlackConfig } from "../../config/integrations/slack.ts";
import { count, formatDuration, listSome } from "../../lib/text.ts";
import { hasData, type RunStatus, type StepStatus } from "../../runs/record.ts";
import { estimateText, exposureLines, lateText } from "../../status/estimate-text.ts";
import {
  failureTitle,
  headline,
  latenessLine,
  nodesLine,
  runLabel,
  summaryFacts,
} from "../../status/notices.ts";
import type { StepView } from "../../status/step-view.ts";
import type { FailureView, RunView } from "../../status/view.ts";
import type { ForecastView } from "../../status/with-forecast.ts";
import { addressesOf } from "./alerts.ts";
import {
  type Block,
  bold,
  joined,
  link,
  markup,
  mention,
  message,
  plain,
  preformatted,
  type SlackMarkup,
  type SlackMessage,
} from "./blocks.ts";

const MAX_FAILURES_IN_FULL = 5;

const ICONS: Record<RunStatus | StepStatus, SlackMarkup> = {
  running: markup`:hourglass_flowing_sand:`,
  waiting: markup`:hourglass_flowing_sand:`,
  succeeded: markup`:white_check_mark:`,
  degraded: markup`:warning:`,
  warning: markup`:warning:`,
  skipped: markup`:heavy_minus_sign:`,
  failed: markup`:x:`,
  cancelled: markup`:no_entry_sign:`,
};

const title = (view: RunView): SlackMarkup => markup`${ICONS[view.status]} ${bold(headline(view))}`;

/** A time on another day than the run's start has its weekday, since the message stays up overnight. */
function forecastLines(view: ForecastView): string[] {
  const { estimate, time_zone: zone } = view;
  const startedMs = Date.parse(view.started_at);
  return [
    ...(estimate ? [`Expected at ${estimateText(estimate, zone, startedMs)}.`] : []),
    ...lateText(view),
    ...exposureLines(view, zone, startedMs),
  ];
}

/** The top of the thread, which is redrawn as the run goes on. */
export function heartbeatMessage(view: ForecastView): SlackMessage {
  const isOpen = view.status === "running" || view.status === "waiting";
  const lines = [
    title(view),
    ...(isOpen ? forecastLines(view) : []).map((line) => plain(line)),
    ...(view.status === "running" ? [plain(latenessLine(view.waits))] : []),
    ...(view.nodes.planned > 0 ? [plain(nodesLine(view))] : []),
  ];
  return message(headline(view), [lines]);
}

function failureParagraphs(
  view: RunView,
  failures: FailureView[],
  owners?: SlackConfig["owners"],
): SlackMarkup[][] {
  const ids = new Set(failures.flatMap((failure) => addressesOf(failure, owners)));
  const mentions = [...ids].flatMap((id) => mention(id) ?? []);
  const rest = failures.slice(MAX_FAILURES_IN_FULL).map(({ name }) => name);
  return [
    [plain(view.reason ?? "", 1000), joined(mentions, " ")],
    ...failures
      .slice(0, MAX_FAILURES_IN_FULL)
      .map((failure) => [
        plain(failureTitle(failure)),
        preformatted(failure.message || failure.reason, 1000),
        plain(failure.blocks.length > 0 ? `It blocks ${listSome(failure.blocks)}.` : ""),
      ]),
    [
      plain(rest.length > 0 ? `And ${count(rest.length, "more failure")}: ${listSome(rest, 20)}.` : "", 2000),
      markup`To resume: ${preformatted(view.resume_command)}`,
    ],
  ];
}

export function alertMessage(
  view: RunView,
  failures: FailureView[],
  owners?: SlackConfig["owners"],
): SlackMessage {
  const names = listSome(
    failures.map(({ name }) => name),
    3,
  );
  const what =
    view.status === "cancelled" ? "was cancelled" : view.reason ? "has stopped" : "goes on with the rest";
  const heading = `${names && `${names} failed. `}The ${runLabel(view)} ${what}.`;
  return message(heading, [
    [markup`:rotating_light: ${bold(heading)}`],
    ...failureParagraphs(view, failures, owners),
  ]);
}

/** The alert as it was, under a new heading. */
export function recoveredMessage(view: RunView, alertBlocks: Block[]): SlackMessage {
  const heading = `Recovered: the ${runLabel(view)} has since built its data.`;
  const { text, blocks } = message(heading, [[markup`${ICONS.succeeded} ${bold(heading)}`]]);
  return { text, blocks: [...blocks, ...alertBlocks.slice(1)] };
}

function stepLine({ name, status, detail, started_at, finished_at }: StepView): SlackMarkup {
  const tookMs = Date.parse(finished_at ?? "") - Date.parse(started_at ?? "");
  const took = tookMs >= 1000 ? ` in ${formatDuration(tookMs)}` : "";
  const needsReading = status === "failed" || status === "warning";
  // What these two said is already in the channel.
  const firstLine = ["heartbeat", "alert"].includes(name) ? "" : (detail.split("\n")[0] ?? "");
  const said = needsReading ? plain(detail, 1000) : plain(firstLine, 200);
  return markup`${ICONS[status]} ${bold(name)} ${plain(`${status}${took}${said && ": "}`)}${said}`;
}

function costLines({ steps }: RunView): string[] {
  const cost = steps.find(({ name }) => name === "cost-checks")?.data.text;
  return cost ? [`Cost: ${cost}`] : [];
}

export interface SummaryExtras {
  nowMs: number;
  /** The run had raised an alert, and now has its data. */
  hasRecovered: boolean;
  /** Failures that no alert is known to have delivered. */
  unreported?: FailureView[];
  owners?: SlackConfig["owners"];
  /** Where the warnings and errors are, if there are any. */
  report?: string;
  /** Their page on the site, which Slack links only when told to. */
  reportUrl?: string;
  rerunCommand(step: string): string;
}

export function summaryMessage(view: RunView, extras: SummaryExtras): SlackMessage {
  const steps = view.steps.filter(({ name }) => !["start", "summary"].includes(name));
  const failed = hasData(view.status) ? steps.filter(({ status }) => status === "failed") : [];
  const reruns = failed.map(({ name }) => extras.rerunCommand(name));
  return message(headline(view), [
    [title(view), plain(extras.hasRecovered ? "The run has recovered from its earlier failure." : "")],
    [...summaryFacts(view, extras.nowMs), ...costLines(view)].map((line) => plain(line, 1000)),
    ...(extras.unreported ? failureParagraphs(view, extras.unreported, extras.owners) : []),
    steps.map(stepLine),
    [extras.reportUrl ? link(extras.reportUrl, "Warnings and errors") : plain(extras.report ?? "")],
    reruns.length > 0 ? [markup`To mend it: ${preformatted(reruns.join("\n"))}`] : [],
  ]);
}
