// The log viewer. It holds a few windows of one log, and puts them into the page only as text.

const INTERVAL = 1000;
const MAX_WINDOWS = 3;

const viewer = document.getElementById("logs");
const pane = viewer.querySelector(".log");
const position = viewer.querySelector(".position");
const [files, find, follow] = ["file", "find", "follow"].map((name) => viewer.querySelector(`[name=${name}]`));
const steps = Object.fromEntries([...viewer.querySelectorAll("[data-step]")].map((it) => [it.dataset.step, it]));

let chosen = ""; // Until the user chooses a file, the viewer shows the latest program's.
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
  if ([...files.options].map((it) => it.value).join() !== answer.files.join()) {
    files.replaceChildren(...answer.files.map((name) => new Option(name)));
  }
  files.value = answer.file;
  const [start, end, size] = [parts[0].start, answer.end, answer.size].map((it) => it.toLocaleString("en"));
  position.textContent = answer.size ? `Bytes ${start} to ${end} of ${size}` : "";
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

async function extend() {
  const answer = await ask({ offset: last.end });
  if (!answer) return;
  retry = null;
  if (answer.file !== last.file || answer.size - answer.end > answer.span) return jump({});
  const wasAtBottom = pane.scrollHeight - pane.scrollTop - pane.clientHeight < 8;
  if (answer.text) parts.push({ node: pane.appendChild(new Text(answer.text)), start: answer.start });
  while (parts.length > 1 && answer.end - parts[0].start > MAX_WINDOWS * answer.span) parts.shift().node.remove();
  describe(answer);
  if (wasAtBottom) pane.scrollTop = pane.scrollHeight;
}

function stopFollowing() {
  follow.checked = false;
  chosen = last.file;
}

async function search() {
  stopFollowing();
  const wanted = find.value.trim();
  if (!wanted) return;
  const offset = last.wanted === wanted ? last.match + 1 : 0;
  position.textContent = "Searching…";
  const answer = await ask({ find: wanted, offset });
  if (!answer) return;
  if (answer.match === null) {
    last.wanted = null;
    position.textContent = offset ? "There is no further match. Find starts again from the top." : "The log has no such text.";
    return;
  }
  show({ ...answer, wanted }, true);
  const [range, mark] = [new Range(), document.createElement("mark")];
  range.setStart(parts[0].node, answer.lead.length);
  range.setEnd(parts[0].node, Math.min(answer.lead.length + wanted.length, answer.text.length));
  range.surroundContents(mark);
  pane.scrollTop = mark.getBoundingClientRect().top - pane.getBoundingClientRect().top - pane.clientHeight / 3;
}

function open(file) {
  chosen = file;
  jump(file.endsWith(".html") ? { offset: 0 } : {}, file.endsWith(".html"));
}

function moveTo(offset, atTop) {
  stopFollowing();
  jump({ offset }, atTop);
}

steps.start.addEventListener("click", () => moveTo(0, true));
steps.earlier.addEventListener("click", () => moveTo(Math.max(parts[0].start - last.span, 0), false));
steps.later.addEventListener("click", () => moveTo(last.end, true));
steps.end.addEventListener("click", () => jump({}));
follow.addEventListener("change", () => follow.checked && jump({}));
files.addEventListener("change", () => open(files.value));
viewer.querySelector("form").addEventListener("submit", (event) => {
  event.preventDefault();
  search();
});
document.addEventListener("click", ({ target }) => target.dataset.log && open(target.dataset.log));

setInterval(() => {
  if (pending || document.hidden) return;
  if (follow.checked && parts.length) extend();
  else if (retry) jump(retry);
}, INTERVAL);
jump({});
