import { html } from "hono/html";
import type { RunView } from "../../runs/view.ts";
import { count, shorten } from "../../text.ts";
import { badge, card, type Markup } from "./layout.ts";

export function stepsCard({ steps }: RunView): Markup {
  const rows = (wanted: typeof steps): Markup =>
    html`<ul class="rows">${wanted.map(
      ({ name, status, detail, would }) =>
        html`<li><div><b>${name}</b><p class="muted">${shorten([detail, ...would].join("; "), 400)}</p></div>${badge(status)}</li>`,
    )}</ul>`;
  const skipped = steps.filter(({ status }) => status === "skipped");
  return card(
    "Steps",
    html`${rows(steps.filter((step) => !skipped.includes(step)))}
${skipped.length > 0 ? html`<details id="skipped"><summary>${count(skipped.length, "step")} skipped</summary>${rows(skipped)}</details>` : ""}`,
  );
}
