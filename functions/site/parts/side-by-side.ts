import { diffArrays } from "diff";
import { html } from "hono/html";
import type { Markup } from "./layout.ts";

const MAX_EDITS = 2000;

export function sideBySide(dbtSql: string, liveSql: string): Markup {
  const [left = [], right = []] = [dbtSql, liveSql].map((sql) => sql.trim().split(/\r?\n/));
  const changes = diffArrays(left, right, { maxEditLength: MAX_EDITS }) ?? [
    { value: left, removed: true, added: false },
    { value: right, removed: false, added: true },
  ];
  const rows: Markup[] = [];
  let [removed, added]: [string[], string[]] = [[], []];
  const closeHunk = (): void => {
    for (let index = 0; index < Math.max(removed.length, added.length); index++) {
      const [ours, theirs] = [removed[index], added[index]];
      rows.push(
        html`<tr><td>${ours === undefined ? "" : html`<del>${ours}</del>`}</td><td>${theirs === undefined ? "" : html`<ins>${theirs}</ins>`}</td></tr>`,
      );
    }
    [removed, added] = [[], []];
  };
  for (const change of changes) {
    if (change.removed) removed = change.value;
    else if (change.added) added = change.value;
    else {
      closeHunk();
      for (const line of change.value) rows.push(html`<tr><td>${line}</td><td>${line}</td></tr>`);
    }
  }
  closeHunk();
  return html`<table class="diff"><thead><tr><th scope="col">In dbt</th><th scope="col">Live in Hightouch</th></tr></thead><tbody>${rows}</tbody></table>`;
}
