// The log viewer. It holds a few windows of one log, and puts them into the page only as text.

const INTERVAL = 1000;
const MAX_WINDOWS = 3;

const viewer = document.getElementById("logs");
const pane = viewer.querySelector(".log");
const position = viewer.querySelector(".position");
const [files, find, follow] = ["file", "find", "follow"].map((name) => viewer.querySelector(`[name=${name}]`));
const steps = Object.fromEntries([...viewer.querySelectorAll("[data-step]")].map((it) => [it.dataset.step, it]));

const address = new URLSearchParams(location.search);
let chosen = address.get("log") ?? ""; // Until the user chooses a file, the server picks the most telling.
let parts = []; // Each has a text node, and the offset at which its text starts.
let last = { file: "", end: 0, size: 0, span: 0 };
let retry = null;
let newest = 0;
let pending = 0;

// Returns null if the request failed, or if a later one has taken its place.
async function ask(query) {
  const ticket = ++newest;
  pending++;
  try {
    const fields = new URLSearchParams({ file: chosen, follow: follow.checked ? "1" : "", ...query });
    const response = await fetch(`${viewer.dataset.source}?${fields}`);
    if (!response.ok) throw new Error(response.statusText);
    const answer = await response.json();
    return ticket === newest ? answer : null;
  } catch {
    position.textContent = "The log cannot be read just now. Trying again…";
    retry = query;
    return null;
  } finally {
    pending--;
  }
}

function describe(answer) {
  last = answer;
  if ([...files.options].map((it) => it.value).join() !== answer.files.map(([name]) => name).join()) {
    files.replaceChildren(...answer.files.map(([name]) => new Option(name, name)));
  }
  answer.files.forEach(([, label], index) => files.options[index].text !== label && (files.options[index].text = label));
  files.value = answer.file;
  const [start, end, size] = [parts[0].start, answer.end, answer.size].map((it) => it.toLocaleString("en"));
  position.textContent = answer.size ? `Bytes ${start} to ${end} of ${size}` : "";
  if (answer.isStalled) position.append(". The log has reached its limit, so its end arrives when the program ends.");
  pane.dataset.placeholder = follow.checked ? "Nothing has been written yet." : "The archive has no log of this run.";
  steps.start.disabled = steps.earlier.disabled = parts[0].start === 0;
  steps.later.disabled = steps.end.disabled = answer.end >= answer.size;
}

function show(answer, atTop) {
  parts = [{ node: new Text(answer.text), start: answer.start }];
  pane.replaceChildren(parts[0].node);
  describe(answer);
  pane.scrollTop = atTop ? 0 : pane.scrollHeight;
}

async function jump(query, atTop = false) {
  retry = null;
  position.textContent = "Loading…";
  const answer = await ask(query);
  if (answer) show(answer, atTop);
}

// The program wrote faster than the viewer reads. The mark stays for as long as the text after it does.
function markGap(bytes) {
  const mark = document.createElement("mark");
  mark.textContent = `\n[${bytes.toLocaleString("en")} bytes are skipped here. Earlier shows them.]\n`;
  pane.replaceChildren(mark);
  parts = [];
}

async function extend() {
  let answer = await ask({ offset: last.end });
  if (!answer) return;
  retry = null;
  if (answer.file !== last.file) return jump({});
  if (answer.size - answer.end > answer.span) answer = await ask({ file: last.file });
  if (!answer) return;
  const wasAtBottom = pane.scrollHeight - pane.scrollTop - pane.clientHeight < 8;
  if (answer.start > last.end) markGap(answer.start - last.end);
  if (answer.text) parts.push({ node: pane.appendChild(new Text(answer.text)), start: answer.start });
  while (parts.length > 1 && answer.end - parts[0].start > MAX_WINDOWS * answer.span) {
    pane.querySelector("mark")?.remove();
    parts.shift().node.remove();
  }
  describe(answer);
  if (wasAtBottom) pane.scrollTop = pane.scrollHeight;
}

function stopFollowing() {
  follow.checked = false;
  chosen = last.file;
}

async function search(from) {
  follow.checked = false;
  chosen ||= last.file;
  const wanted = find.value.trim();
  if (!wanted) return;
  const offset = from ?? (last.wanted === wanted ? last.match + 1 : 0);
  position.textContent = "Searching…";
  const answer = await ask({ find: wanted, offset });
  if (!answer) return;
  if (answer.match === null) {
    last.wanted = null;
    position.textContent = "No log of this run has that text.";
    return;
  }
  chosen = answer.file;
  remember({ log: chosen, find: wanted, at: answer.match });
  show({ ...answer, wanted }, true);
  const [range, mark] = [new Range(), document.createElement("mark")];
  range.setStart(parts[0].node, answer.lead.length);
  range.setEnd(parts[0].node, Math.min(answer.lead.length + wanted.length, answer.text.length));
  range.surroundContents(mark);
  pane.scrollTop = mark.getBoundingClientRect().top - pane.getBoundingClientRect().top - pane.clientHeight / 3;
}

// The address names the file and the match, so that it can be passed on or opened again.
function remember(fields) {
  for (const name of ["log", "find", "at"]) {
    if (name in fields) address.set(name, fields[name]);
    else address.delete(name);
  }
  history.replaceState(null, "", `?${address}`);
}

function open(file, wanted) {
  chosen = file;
  if (wanted) {
    find.value = wanted;
    return search(0);
  }
  remember({ log: file });
  jump(file.endsWith(".html") ? { offset: 0 } : {}, file.endsWith(".html"));
}

function moveTo(query, atTop) {
  stopFollowing();
  jump(query, atTop);
}

steps.start.addEventListener("click", () => moveTo({ offset: 0 }, true));
steps.earlier.addEventListener("click", () => moveTo({ before: parts[0].start }, false));
steps.later.addEventListener("click", () => moveTo({ offset: last.end }, true));
steps.end.addEventListener("click", () => jump({}));
follow.addEventListener("change", () => follow.checked && jump({}));
files.addEventListener("change", () => open(files.value));
viewer.querySelector("form").addEventListener("submit", (event) => {
  event.preventDefault();
  search();
});
document.addEventListener("click", ({ target }) => target.dataset.log && open(target.dataset.log, target.dataset.find));

setInterval(() => {
  if (pending || document.hidden) return;
  if (follow.checked && parts.length) extend();
  else if (retry) jump(retry);
}, INTERVAL);
find.value = address.get("find") ?? "";
if (find.value) search(Number(address.get("at")) || 0);
else jump({});
