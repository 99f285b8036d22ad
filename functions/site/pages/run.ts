import { html } from "hono/html";
import { whyNotRerunnable } from "../../commands/run.ts";
import { timelineOf } from "../../estimate/of-run.ts";
import { criticalPath } from "../../features/history/critical-path.ts";
import { count } from "../../lib/text.ts";
import type { BuildState } from "../../runs/build-state.ts";
import type { RunContext } from "../../runs/context.ts";
import { hasData } from "../../runs/record.ts";
import { isClosed } from "../../runs/waits.ts";
import { EXPIRED } from "../../status/expired.ts";
import { isUnconfigured } from "../../status/step-view.ts";
import { inspectSnapshot } from "../../status/view.ts";
import { type ForecastView, withForecast } from "../../status/with-forecast.ts";
import { formatAmount, reportedCost } from "../../warehouse/costs.ts";
import { withOutcomes } from "../outcomes/card.ts";
import { caveatsCard } from "../parts/caveats.ts";
import { diagnosesCard } from "../parts/diagnoses.ts";
import { failuresCard } from "../parts/failures.ts";
import { gantt } from "../parts/gantt.ts";
import { headline, isOpen } from "../parts/headline.ts";
import {
  card,
  empty,
  form,
  IDLE_POLL_MS,
  LIVE_POLL_MS,
  logViewer,
  type Markup,
  page,
  region,
  runHeading,
} from "../parts/layout.ts";
import { stepsCard } from "../parts/steps.ts";
import { percent, timeline } from "../parts/timeline.ts";
import { unsentNotes } from "../parts/unsent.ts";
import { nodePath, type RequestContext, requestedRun, runPath } from "../request-context.ts";

const MOST_EXPENSIVE_SHOWN = 12;

function rerunnableSteps({ run, config }: RunContext, { steps }: ForecastView): string[] {
  const unused = steps.filter(isUnconfigured).map(({ name }) => name);
  const hasFailed = (name: string): number => Number(run.steps[name]?.status === "failed");
  return Object.keys(run.steps)
    .filter((name) => !unused.includes(name))
    .sort((a, b) => hasFailed(b) - hasFailed(a))
    .filter((name) => {
      try {
        return whyNotRerunnable(name, config) === undefined;
      } catch {
        // The workflow's own steps, such as start, can't be run alone.
        return false;
      }
    });
}

function actions(http: RequestContext, context: RunContext, view: ForecastView): Markup {
  const path = runPath(view);
  const options = (names: string[]): Markup[] => names.map((name) => html`<option>${name}</option>`);
  const sources = view.waits.filter(isClosed).map(({ name }) => name);
  const steps = hasData(view.status) ? rerunnableSteps(context, view) : [];
  const forms = [
    !isOpen(view) &&
      (view.status !== "succeeded" || context.run.has_caveats) &&
      form(http, `${path}/run`, html`<button class="primary">Resume</button>`),
    sources.length > 0 &&
      form(
        http,
        `${path}/release`,
        html`<select name="source" required aria-label="Source to release">${options(sources)}</select><input name="reason" required maxlength="1000" aria-label="Why stop waiting" placeholder="Why stop waiting?"><button>Release</button>`,
      ),
    steps.length > 0 &&
      form(
        http,
        `${path}/rerun`,
        html`<select name="step" required aria-label="Step to rerun"><option value="">Choose a step</option>${options(steps)}</select><button>Rerun step</button>`,
      ),
    isOpen(view) &&
      form(
        http,
        `${path}/cancel`,
        html`<button class="danger" data-confirm="Cancel this run? It can be resumed later.">Cancel run</button>`,
      ),
  ];
  return html`<div class="actions">${forms.filter(Boolean)}</div>`;
}

function costCard({ config, run }: RunContext, buildState: BuildState | undefined): Markup {
  const builds = buildState?.ledger.invocations ?? [];
  const priced = reportedCost(builds, "usd", config.costs);
  const { unit, total, nodes } = priced.total > 0 ? priced : reportedCost(builds, "seconds", config.costs);
  const rows = nodes
    .slice(0, MOST_EXPENSIVE_SHOWN)
    .map(
      ({ name, amount }) =>
        html`<li><span>${buildState?.plan.graph[name] ? html`<a href="${nodePath(run, name)}">${buildState.plan.graph[name].name}</a>` : name}</span><svg height="8" aria-hidden="true"><rect class="path" height="8" rx="3" width="${percent(amount / (nodes[0]?.amount || 1))}"/></svg><span class="muted">${formatAmount(amount, unit)}</span></li>`,
    );
  const basis = unit === "usd" ? "as dbt reported it" : "in time, since the warehouse reported no bill";
  return card(
    "Cost per model",
    rows.length === 0
      ? empty("Nothing has been built yet.")
      : html`<p class="muted">${formatAmount(total, unit)} for ${count(nodes.length, "node")}, ${basis}.</p><ol class="ranking">${rows}</ol>`,
  );
}

export async function runPage(http: RequestContext): Promise<Response> {
  const { context, outcomes } = await withOutcomes(http, await requestedRun(http));
  const snapshot = await inspectSnapshot(context);
  const view = await withForecast(snapshot);
  const { buildState } = snapshot;
  const { run, services, clock } = context;
  const [path, nowMs, zone] = [runPath(run), clock.nowMs(), view.time_zone];
  const hasDocs = run.steps.docs?.status === "succeeded";
  const links = html`<a href="${path}/lineage">Lineage</a><a href="${path}/report">Report</a><a href="${path}/artifacts">Artifacts</a>${hasDocs ? html`<a href="${path}/docs">dbt docs</a>` : ""}`;
  const models = buildState
    ? gantt(run, buildState, criticalPath(timelineOf(context, buildState)), zone, nowMs)
    : empty("The run has no plan yet.");
  const endMs = run.ended_at ? Date.parse(run.ended_at) : nowMs;
  return page(
    http,
    { title: runHeading(run, zone), pollMs: isOpen(view) ? LIVE_POLL_MS : IDLE_POLL_MS },
    html`${region("headline", headline(view, nowMs, links))}${region("actions", actions(http, context, view))}${outcomes}
${region("unsent", await unsentNotes(services, run))}${region("diagnoses", diagnosesCard(view))}${region("failures", failuresCard(view))}${region("caveats", caveatsCard(view, { labelOf: (id) => buildState?.plan.graph[id]?.label }))}
${region("timeline", card("Timeline", timeline(view, buildState?.ledger.invocations ?? [], buildState?.liveKey, endMs)))}
${region("models", card("Models", models))}
${card("Log", view.artifacts_expired ? empty(EXPIRED) : logViewer(`${path}/log`, zone, { hasDebug: true }))}
<div class="columns">${region("steps", stepsCard(view))}${region("cost", costCard(context, buildState))}</div>`,
  );
}
