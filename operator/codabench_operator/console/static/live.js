// Keeps a page current. It fetches the page again, and swaps in each `data-live` region that has changed.

const INTERVAL = 2000;
const TIMEOUT = 30000;
const SELECTED = "it leaves the part alone in which you have selected text.";
const FOCUSABLE = "a[href], button, summary, [tabindex]";

const banner = document.getElementById("connection");
const shown = new Map([...document.querySelectorAll("[data-live]")].map((it) => [it.id, it.outerHTML]));

function hasSelection(region) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(region, true);
}

// The new region takes over what the user has opened, scrolled and focused in the old one.
function swap(region, fresh) {
  const all = (within, selector) => [...within.querySelectorAll(selector)];
  const opened = all(region, "details").map((it) => it.open);
  const scrolled = all(region, ".scroll").map((it) => [it.scrollLeft, it.scrollTop]);
  const focused = all(region, FOCUSABLE).indexOf(document.activeElement);
  region.replaceWith(fresh);
  all(fresh, "details").forEach((it, index) => (it.open = Boolean(opened[index])));
  all(fresh, ".scroll").forEach((it, index) => it.scrollTo(...(scrolled[index] ?? [0, 0])));
  all(fresh, FOCUSABLE)[focused]?.focus({ preventScroll: true });
}

// Returns what went wrong, if anything.
async function refresh() {
  let response, page;
  try {
    response = await fetch(document.body.dataset.source ?? location.href, { signal: AbortSignal.timeout(TIMEOUT) });
    page = new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    return "The console does not answer. Is kubectl codabench ui still running?";
  }
  if (document.body.dataset.refresh === "page") {
    if (response.status !== 503) location.reload();
    return;
  }
  if (!response.ok) return (page.getElementById("problem") ?? page.body).textContent;
  let problem;
  for (const fresh of page.querySelectorAll("[data-live]")) {
    const region = document.getElementById(fresh.id);
    if (!region || shown.get(fresh.id) === fresh.outerHTML || region.querySelector(".ask[open], :active")) continue;
    if (hasSelection(region)) {
      problem = SELECTED;
    } else {
      shown.set(fresh.id, fresh.outerHTML);
      swap(region, fresh);
    }
  }
  document.dispatchEvent(new Event("refreshed"));
  return problem;
}

async function keepCurrent() {
  try {
    if (!document.hidden) {
      const problem = await refresh();
      const text = problem ? `This page is out of date, and keeps trying: ${problem}` : "";
      if (banner.textContent !== text) banner.textContent = text;
      banner.hidden = !problem;
      if (problem && problem !== SELECTED) shown.clear(); // A results page that failed to load meanwhile is then loaded again.
    }
  } finally {
    setTimeout(keepCurrent, INTERVAL);
  }
}

if ("refresh" in document.body.dataset) setTimeout(keepCurrent, INTERVAL);

document.addEventListener("click", ({ target }) => {
  const action = target.closest("[data-action]")?.dataset.action;
  if (action === "back") history.back();
  if (action === "print") print();
  for (const menu of document.querySelectorAll(".ask[open]")) menu.open = menu.contains(target);
});

document.addEventListener("keydown", ({ key }) => {
  const menu = key === "Escape" && document.querySelector(".ask[open]");
  if (!menu) return;
  menu.open = false;
  menu.querySelector("summary").focus();
});

addEventListener("beforeunload", () => document.body.setAttribute("aria-busy", "true"));
addEventListener("pageshow", () => document.body.removeAttribute("aria-busy"));
