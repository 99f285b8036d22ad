// Runs in the browser, and keeps the page up to date. Here and in what it imports, text is only ever set as text.
import { find, get } from "./page-basics.js";
import { handleForms, updateNotice } from "./page-forms.js";
import { logViewer } from "./page-log.js";
import { updateRegions } from "./page-regions.js";

const main = find(document, "main");
const stale = find(main, "p", "#stale");
let [timer, latestRefresh] = [0, 0];

function schedule() {
  const isActing = main.querySelector("[data-action][data-status=running]");
  const ms = isActing ? 2000 : Number(main.dataset.poll);
  // A hidden tab sends no request, so the service can scale to zero.
  if (ms || !stale.hidden)
    timer = setTimeout(() => (document.hidden ? schedule() : refresh()), stale.hidden ? ms : 10_000);
}

async function refresh() {
  clearTimeout(timer);
  const thisRefresh = ++latestRefresh;
  try {
    const fresh = new DOMParser().parseFromString(await (await get(location.href)).text(), "text/html");
    if (thisRefresh !== latestRefresh) return;
    updateRegions(fresh);
    updateNotice();
    await followLog?.();
    main.dataset.poll = find(fresh, "main").dataset.poll;
    stale.hidden = true;
  } catch {
    stale.hidden = false;
  }
  if (thisRefresh === latestRefresh) schedule();
}

handleForms(refresh);
document.addEventListener("visibilitychange", () => document.hidden || !main.dataset.poll || refresh());

const log = document.getElementById("log");
const followLog = log && logViewer(log, refresh);
// A long log would hold up the first paint.
requestAnimationFrame(() => setTimeout(() => followLog?.().catch(refresh)));
schedule();
