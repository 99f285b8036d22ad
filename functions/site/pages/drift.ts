import { html } from "hono/html";
import { driftChecks } from "../../features/drift/scheduled.ts";
import { type DriftModel, listDrift } from "../../features/drift/state.ts";
import { count } from "../../lib/text.ts";
import {
  badge,
  card,
  dateTimeText,
  form,
  IDLE_POLL_MS,
  LIVE_POLL_MS,
  type Markup,
  page,
  region,
  rowList,
  statusRow,
} from "../parts/layout.ts";
import { sideBySide } from "../parts/side-by-side.ts";
import type { RequestContext } from "../request-context.ts";

function drifted(http: RequestContext, model: DriftModel): Markup {
  const choices = html`<input type="hidden" name="model" value="${model.name}"><input type="hidden" name="diff" value="${model.diff_id}">
<div><button name="action" value="accept-dbt" data-confirm="Write dbt's SQL over the live SQL of ${model.slug}?">Accept dbt</button><p>Writes dbt's SQL to Hightouch. A copy of the live SQL is kept.</p></div>
<div><button name="action" value="accept-hightouch">Accept Hightouch</button><p>Opens a pull request that brings the live SQL into dbt.</p></div>
<div><a class="button" href="/">Leave it for now</a><p>Changes nothing. The model stays on this list.</p></div>`;
  return html`<section class="card"><h2>${model.name} ${badge(model.status)}</h2>
<p class="muted">${model.slug} · ${model.detail}</p>
${model.pull_request?.match(/^https?:\/\//) ? html`<p><a href="${model.pull_request}">See the pull request</a></p>` : ""}
${sideBySide(model.dbt_sql, model.live_sql)}${form(http, "/drift", choices, "choices")}</section>`;
}

export async function driftPage(http: RequestContext): Promise<Response> {
  const { platform, config } = http.var;
  if (!config.hightouch) {
    return page(
      http,
      { title: "Drift" },
      html`<h1>Drift</h1><p class="lede">With <code>hightouch:</code> in sunup.yml, this page shows each model whose SQL differs between dbt and Hightouch.</p>`,
    );
  }
  const checks = driftChecks(platform);
  const [latestId] = await checks.ids();
  const latest = latestId ? await checks.read(latestId) : undefined;
  const { checked_at, models } = await listDrift(platform.store);
  const differing = models.filter(({ diff_id, status }) => diff_id && status !== "in-sync");
  const others = models
    .filter((model) => !differing.includes(model))
    .map(({ name, status, detail }) => statusRow(name, detail, status));
  const isChecking = latest?.status === "running";
  const hasFailed = latest && !isChecking && latest.status !== "succeeded";
  const summary = checked_at
    ? `${differing.length} of ${count(models.length, "model")} ${differing.length === 1 ? "differs" : "differ"} between dbt and Hightouch. Checked ${dateTimeText(checked_at, config.schedule.time_zone)}.`
    : "No check has been made yet.";
  return page(
    http,
    { title: "Drift", pollMs: isChecking ? LIVE_POLL_MS : IDLE_POLL_MS },
    region(
      "drift",
      html`<div class="split"><h1>Drift</h1>${isChecking ? badge("running") : form(http, "/drift", html`<button>Check now</button>`)}</div>
<p class="lede">${summary}</p>${hasFailed ? html`<p class="note bad">The latest check did not succeed: ${latest.detail}</p>` : ""}
${differing.map((model) => drifted(http, model))}${others.length > 0 ? card(differing.length > 0 ? "Other models" : "Models", rowList(others)) : ""}`,
    ),
  );
}
