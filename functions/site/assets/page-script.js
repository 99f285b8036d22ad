// Runs in the browser: it refreshes the page, sends forms and shows logs. Text is only ever set as text.

/** @typedef {{ time: string, level: string, message: string, node?: string }} LogEntry */
/** @typedef {HTMLElementTagNameMap} Tags */

/** An element that the page's markup always has. @template {keyof Tags} Tag @param {ParentNode} root @param {Tag} tag */
const find = (root, tag, id = "") => /** @type {Tags[Tag]} */ (root.querySelector(tag + id));

const main = find(document, "main");
const [stale, notice] = [find(main, "p", "#stale"), find(main, "p", "#notice")];
const drawn = new Map([...main.querySelectorAll("[data-region]")].map((part) => [part.id, part.innerHTML]));
let [timer, latestRefresh, eagerUntil] = [0, 0, 0];

/** @param {string} url @returns {Promise<Response>} */
async function get(url) {
  const response = await fetch(url, { headers: { "x-poll": "1" } });
  if (!response.ok) throw new Error(response.statusText);
  return response;
}

function schedule() {
  // A run that was just requested takes a moment to show, so the page looks more often after an action.
  const ms = Date.now() < eagerUntil ? 2000 : Number(main.dataset.poll);
  // A hidden tab sends no request, so the service can scale to zero.
  if (ms || !stale.hidden)
    timer = setTimeout(() => (document.hidden ? schedule() : refresh()), stale.hidden ? ms : 10_000);
}

/** @param {Element} root */
const focusable = (root) =>
  /** @type {HTMLElement[]} */ ([...root.querySelectorAll("a, summary, [tabindex]")]);

/** Keeps what was open, scrolled and focused. @param {Element} part */
function replaceRegion(part) {
  const old = document.getElementById(part.id);
  if (!old || drawn.get(part.id) === part.innerHTML) return;
  drawn.set(part.id, part.innerHTML);
  const opened = new Set([...old.querySelectorAll("details[open]")].map(({ id }) => id));
  for (const details of part.querySelectorAll("details")) details.open = opened.has(details.id);
  const scrolled = focusable(old).map(({ scrollLeft }) => scrollLeft);
  const focused = focusable(old).indexOf(/** @type {HTMLElement} */ (document.activeElement));
  old.replaceWith(part);
  for (const [index, element] of focusable(part).entries())
    if (scrolled[index]) element.scrollLeft = scrolled[index];
  focusable(part)[focused]?.focus({ preventScroll: true });
}

async function refresh() {
  clearTimeout(timer);
  const thisRefresh = ++latestRefresh;
  try {
    const fresh = new DOMParser().parseFromString(await (await get(location.href)).text(), "text/html");
    if (thisRefresh !== latestRefresh) return;
    fresh.querySelectorAll("[data-region]").forEach(replaceRegion);
    await followLog?.();
    main.dataset.poll = find(fresh, "main").dataset.poll;
    stale.hidden = true;
  } catch {
    stale.hidden = false;
  }
  if (thisRefresh === latestRefresh) schedule();
}

/** @param {HTMLElement} log @returns {() => Promise<void>} Reads and shows the lines that are new. */
function logViewer(log) {
  const [PAGE_LINES, KEPT_LINES] = [500, 250_000];
  const [filter, level, earlier] = [find(log, "input"), find(log, "select"), find(log, "button")];
  const [total, pane] = [find(log, "span"), find(log, "pre")];
  const clock = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium", timeZone: log.dataset.zone });
  /** @type {(LogEntry & { key: string })[]} */
  let lines = [];
  let [cursor, dropped, shown, hasDebug, reading] = ["", 0, PAGE_LINES, false, Promise.resolve()];

  /** @param {LogEntry} line */
  function rowOf(line) {
    const [row, time] = [document.createElement("div"), document.createElement("time")];
    time.textContent = Date.parse(line.time) ? clock.format(new Date(line.time)) : "";
    row.className = `is-${line.level}`;
    row.append(time, line.message);
    return row;
  }

  /** @param {boolean} toEnd */
  function draw(toEnd) {
    const words = filter.value.toLowerCase().split(" ").filter(Boolean);
    const found = lines
      .filter((line) => level.value !== "warn" || line.level === "warn" || line.level === "error")
      .filter(({ key }) => words.every((word) => key.includes(word)));
    pane.replaceChildren(...found.slice(-shown).map(rowOf));
    earlier.hidden = found.length <= shown;
    const part = earlier.hidden ? "" : `The last ${shown.toLocaleString("en")} of `;
    const whole = `${found.length.toLocaleString("en")} ${found.length === 1 ? "line" : "lines"}`;
    total.textContent = part + whole + (dropped ? ". For older ones, use sunup logs." : "");
    if (toEnd) pane.scrollTop = pane.scrollHeight;
  }

  async function read() {
    if (hasDebug !== (level.value === "debug")) [lines, cursor, dropped, hasDebug] = [[], "", 0, !hasDebug];
    let isChanged = cursor === "";
    for (let more = true; more; ) {
      const query = new URLSearchParams({ cursor, debug: String(hasDebug) });
      /** @type {{ lines: LogEntry[], cursor: string, more: boolean }} */
      const batch = await (await get(`${log.dataset.source}?${query}`)).json();
      for (const line of batch.lines)
        lines.push({ ...line, key: `${line.message} ${line.node ?? ""}`.toLowerCase() });
      dropped += lines.splice(0, Math.max(0, lines.length - KEPT_LINES)).length;
      isChanged ||= batch.lines.length > 0;
      ({ cursor, more } = batch);
    }
    if (isChanged) draw(pane.scrollHeight - pane.scrollTop - pane.clientHeight < 40);
  }

  filter.addEventListener("input", () => {
    shown = PAGE_LINES;
    draw(true);
  });
  level.addEventListener("change", () => {
    draw(true);
    refresh();
  });
  earlier.addEventListener("click", () => {
    const fromEnd = pane.scrollHeight - pane.scrollTop;
    shown += PAGE_LINES;
    draw(false);
    pane.scrollTop = pane.scrollHeight - fromEnd;
  });
  return () => (reading = reading.catch(() => {}).then(read));
}

/** @param {string} text @param {string} tone */
const say = (text, tone) => Object.assign(notice, { textContent: text, className: `note ${tone}` });

document.addEventListener("submit", async (event) => {
  event.preventDefault();
  const [form, submitter] = [/** @type {HTMLFormElement} */ (event.target), event.submitter];
  if (submitter?.dataset.confirm && !confirm(submitter.dataset.confirm)) return;
  const body = new URLSearchParams(/** @type {string[][]} */ ([...new FormData(form, submitter)]));
  const fields = find(form, "fieldset");
  fields.disabled = true;
  say("Working…", "busy");
  try {
    // A field named "action" hides `form.action`.
    const response = await fetch(form.getAttribute("action") ?? "", { method: "POST", body });
    const reply = response.ok ? await response.json() : { message: await response.text() };
    if (reply.location) location.assign(reply.location);
    say(reply.message, reply.ok ? "good" : "bad");
    if (reply.ok) setTimeout(() => notice.textContent === reply.message && notice.replaceChildren(), 10_000);
    if (reply.ok) eagerUntil = Date.now() + 30_000;
    if (!reply.location) refresh();
  } catch {
    say("No answer came, so it may or may not have been done. Reload the page to see.", "bad");
  }
  fields.disabled = false;
});
notice.addEventListener("click", () => getSelection()?.isCollapsed && notice.replaceChildren());
document.addEventListener("visibilitychange", () => document.hidden || !main.dataset.poll || refresh());

const log = document.getElementById("log");
const followLog = log && logViewer(log);
followLog?.().catch(refresh);
schedule();
