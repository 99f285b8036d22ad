import { html } from "hono/html";
import { count, shorten } from "../../lib/text.ts";
import { caveatLabel, caveatSentence, nextCommands } from "../../status/caveat-text.ts";
import type { CaveatView } from "../../status/caveats.ts";
import type { RunView } from "../../status/view.ts";
import { card, type Markup, rowList, statusRow } from "./layout.ts";

const MAX_SHOWN = 30;

const row = (caveat: CaveatView): Markup =>
  statusRow(caveat.name, shorten(caveatSentence(caveat), 1500), caveatLabel(caveat).toLowerCase());

export function caveatsCard(view: RunView): Markup {
  const { caveats, path } = view;
  if (caveats.length === 0) return "";
  const more = caveats.length - MAX_SHOWN;
  const commands = path === null ? [] : nextCommands(view);
  return card(
    "Caveats and warnings",
    html`${rowList(caveats.slice(0, MAX_SHOWN).map(row))}
${more > 0 ? html`<p class="muted"><code>sunup status --json</code> has ${count(more, "other")}.</p>` : ""}
${commands.map(([label, command]) => html`<p>${label} <code>${command}</code></p>`)}`,
  );
}
