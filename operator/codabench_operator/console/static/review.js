// The review page: its keys, its search, and a decision that is sent without leaving the page.
// A decision is final, so a key only chooses it, and Enter confirms.

const form = document.getElementById("decision");
const prompt = document.getElementById("prompt");
const DRAFT = `draft ${location.pathname}`;
const MODIFIERS = ["Shift", "Control", "Alt", "Meta", "CapsLock"];

let chosen = null; // Enter confirms this button.
let isTyping = false; // Someone who types a sentence outside the boxes must not decide by it.

function say(text) {
  if (!prompt) return;
  prompt.textContent = text;
  prompt.hidden = !text;
}

function choose(button) {
  chosen?.classList.remove("chosen");
  chosen = button;
  button?.classList.add("chosen");
  say(button ? `Press Enter to ${button.value === "Approved" ? "approve" : "reject"}, or any other key not to.` : "");
}

// Returns the answer, or throws an error with the text of the console's error page.
async function request(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The console does not answer.");
  });
  if (response.ok) return response;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  throw new Error((page.getElementById("problem") ?? page.body).textContent);
}

async function decide(button) {
  choose(null);
  const body = new URLSearchParams(new FormData(form, button));
  form.inert = true;
  try {
    const { next } = await (await request(form.action, { method: "POST", body })).json();
    sessionStorage.removeItem(DRAFT);
    location.assign(next);
  } catch (error) {
    form.inert = false;
    say(`Your decision was not recorded: ${error.message}`);
  }
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (MODIFIERS.includes(key)) return;
  if (key === "Enter" && event.repeat) return event.preventDefault();
  if (key === "Enter" && chosen) {
    event.preventDefault();
    return decide(chosen);
  }
  if (key === "Enter" && target.matches("[type=checkbox]")) return event.preventDefault(); // It would press Approve.
  const hadChosen = chosen;
  if (hadChosen || key === "Escape") choose(null);
  if (key === "Escape") {
    isTyping = false;
    return target.blur();
  }
  const isInBox = target.matches("input:not([type=checkbox]), textarea, select");
  if (isInBox || event.ctrlKey || event.metaKey || event.altKey || key.length > 1) return;
  if (key === " " && !hadChosen && !isTyping) return; // It scrolls, or ticks a box.
  event.preventDefault();
  const control = [...document.querySelectorAll("[data-key]")].find((it) => it.dataset.key === key.toLowerCase());
  if (!control || hadChosen || isTyping) {
    isTyping = true;
    return say("That was typed outside the boxes, and is ignored. Press Esc to use the keys again.");
  }
  if (control.matches("a")) control.click();
  else if (control.matches("button")) choose(control);
  else control.focus();
});

document.addEventListener("pointerdown", () => {
  if (!isTyping && !chosen) return;
  isTyping = false;
  chosen?.classList.remove("chosen");
  chosen = null;
});

// A frame that has the focus would swallow the keys. The wheel still scrolls it.
addEventListener("blur", () => setTimeout(() => document.activeElement?.matches("iframe") && document.activeElement.blur()));

if (form) {
  // A click decides. A key that presses the button, perhaps after a stray Tab, only chooses it.
  form.addEventListener("submit", (event) => event.preventDefault());
  for (const button of form.querySelectorAll("button")) {
    button.addEventListener("click", (event) => (event.detail ? decide(button) : isTyping || choose(button)));
  }
  const fields = [...form.elements].filter((it) => it.matches("textarea, [type=checkbox]"));
  const property = (field) => (field.type === "checkbox" ? "checked" : "value");
  const draft = JSON.parse(sessionStorage.getItem(DRAFT) ?? "[]");
  if (draft.length === fields.length) fields.forEach((it, index) => (it[property(it)] = draft[index]));
  document.addEventListener("input", () => sessionStorage.setItem(DRAFT, JSON.stringify(fields.map((it) => it[property(it)]))));
  document.addEventListener("refreshed", () => {
    const closed = document.getElementById("closed");
    if (closed.hidden) return;
    for (const button of form.querySelectorAll("button")) {
      button.disabled = true;
      delete button.dataset.key;
    }
    choose(null);
    say(closed.textContent);
  });
}

document.querySelector("#search form").addEventListener("submit", async (event) => {
  event.preventDefault();
  const matches = document.getElementById("matches");
  matches.textContent = "Searching…";
  try {
    const response = await request(`${event.target.action}?${new URLSearchParams(new FormData(event.target))}`);
    matches.replaceChildren(...new DOMParser().parseFromString(await response.text(), "text/html").body.childNodes);
  } catch (error) {
    matches.textContent = `The search failed: ${error.message}`;
  }
});
