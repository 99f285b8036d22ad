// The one script that pages load: it keeps them fresh, sends forms and shows logs. Text is only ever set as text.

const LOG_VIEWER = `
const log = document.getElementById("log");
const [PAGE_LINES, KEPT_LINES] = [500, 250000];
let [lines, cursor, dropped, shown, hasDebug] = [[], "", 0, PAGE_LINES, false];
let reading = Promise.resolve();
const [filter, level, earlier, total, pane] = log?.querySelectorAll("input, select, button, span, pre") ?? [];
const clock = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium", timeZone: log?.dataset.zone });

function drawLog(toEnd) {
  const words = filter.value.toLowerCase().split(" ").filter(Boolean);
  const found = lines.filter((line) =>
    (level.value !== "warn" || line.level === "warn" || line.level === "error") && words.every((word) => line.key.includes(word)));
  pane.replaceChildren(...found.slice(-shown).map((line) => {
    const [row, time] = [document.createElement("div"), document.createElement("time")];
    time.textContent = Date.parse(line.time) ? clock.format(new Date(line.time)) : "";
    row.className = "is-" + line.level;
    row.append(time, line.message);
    return row;
  }));
  earlier.hidden = found.length <= shown;
  total.textContent = (earlier.hidden ? "" : "The last " + shown.toLocaleString("en") + " of ") +
    found.length.toLocaleString("en") + (found.length === 1 ? " line" : " lines") + (dropped ? ". For older ones, use sunup logs." : "");
  if (toEnd) pane.scrollTop = pane.scrollHeight;
}

async function readLog() {
  let isChanged = cursor === "";
  if (hasDebug !== (level.value === "debug")) [lines, cursor, dropped, hasDebug, isChanged] = [[], "", 0, !hasDebug, true];
  for (let more = true; more; ) {
    const batch = await (await get(log.dataset.source + "?" + new URLSearchParams({ cursor, debug: hasDebug }))).json();
    for (const line of batch.lines) lines.push({ ...line, key: (line.message + " " + (line.node ?? "")).toLowerCase() });
    dropped += lines.splice(0, Math.max(0, lines.length - KEPT_LINES)).length;
    isChanged ||= batch.lines.length > 0;
    ({ cursor, more } = batch);
  }
  if (isChanged) drawLog(pane.scrollHeight - pane.scrollTop - pane.clientHeight < 40);
}

const followLog = () => log && (reading = reading.catch(() => {}).then(readLog));
filter?.addEventListener("input", () => { shown = PAGE_LINES; drawLog(true); });
level?.addEventListener("change", () => { drawLog(true); refresh(); });
earlier?.addEventListener("click", () => {
  const fromEnd = pane.scrollHeight - pane.scrollTop;
  shown += PAGE_LINES;
  drawLog(false);
  pane.scrollTop = pane.scrollHeight - fromEnd;
});
`;

const REFRESH = `
const [main, stale, notice] = ["main", "#stale", "#notice"].map((selector) => document.querySelector(selector));
const drawn = new Map([...document.querySelectorAll("[data-region]")].map((part) => [part.id, part.innerHTML]));
let [timer, turn, eagerUntil] = [0, 0, 0];

async function get(url) {
  const response = await fetch(url, { headers: { "x-poll": "1" } });
  if (!response.ok) throw new Error(response.statusText);
  return response;
}

function schedule() {
  // A run that was just asked for takes a moment to show, so the page looks more often after an action.
  const ms = Date.now() < eagerUntil ? 2000 : Number(main.dataset.poll);
  // A hidden tab asks nothing, so the service can scale to zero.
  if (ms || !stale.hidden) timer = setTimeout(() => document.hidden ? schedule() : refresh(), stale.hidden ? ms : 10000);
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++turn;
  try {
    const fresh = new DOMParser().parseFromString(await (await get(location.href)).text(), "text/html");
    if (mine !== turn) return;
    for (const part of fresh.querySelectorAll("[data-region]")) {
      const old = document.getElementById(part.id);
      if (!old || drawn.get(part.id) === part.innerHTML) continue;
      drawn.set(part.id, part.innerHTML);
      const opened = new Set([...old.querySelectorAll("details[open]")].map(({ id }) => id));
      for (const details of part.querySelectorAll("details")) details.open = opened.has(details.id);
      const stops = (root) => [...root.querySelectorAll("a, summary, [tabindex]")];
      const [before, focused] = [stops(old).map((stop) => stop.scrollLeft), stops(old).indexOf(document.activeElement)];
      old.replaceWith(part);
      stops(part).forEach((stop, index) => { if (before[index]) stop.scrollLeft = before[index]; });
      stops(part)[focused]?.focus({ preventScroll: true });
    }
    await followLog();
    main.dataset.poll = fresh.querySelector("main").dataset.poll;
    stale.hidden = true;
  } catch {
    stale.hidden = false;
  }
  if (mine === turn) schedule();
}

document.addEventListener("visibilitychange", () => document.hidden || !main.dataset.poll || refresh());
`;

const FORMS = `
document.addEventListener("submit", async (event) => {
  event.preventDefault();
  const { target: form, submitter } = event;
  if (submitter.dataset.confirm && !confirm(submitter.dataset.confirm)) return;
  const body = new URLSearchParams(new FormData(form, submitter));
  const say = (text, tone) => Object.assign(notice, { textContent: text, className: "note " + tone });
  const fields = form.querySelector("fieldset");
  fields.disabled = true;
  say("Working…", "busy");
  try {
    const response = await fetch(form.getAttribute("action"), { method: "POST", body });
    const reply = response.ok ? await response.json() : { message: await response.text() };
    if (reply.location) location.assign(reply.location);
    say(reply.message, reply.ok ? "good" : "bad");
    if (reply.ok) setTimeout(() => notice.textContent === reply.message && notice.replaceChildren(), 10000);
    if (reply.ok) eagerUntil = Date.now() + 30000;
    if (!reply.location) refresh();
  } catch {
    say("No answer came, so it may or may not have been done. Reload the page to see.", "bad");
  }
  fields.disabled = false;
});
notice.addEventListener("click", () => getSelection().isCollapsed && notice.replaceChildren());
`;

export const SCRIPT = `${REFRESH}${LOG_VIEWER}${FORMS}
followLog()?.catch(refresh);
schedule();
`;
