// The review page's keys. A decision is final, so its key only chooses it, and Enter confirms.

let chosen = null;

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Enter" && event.repeat) return event.preventDefault();
  if (key === "Escape") return target.blur();
  if (event.ctrlKey || event.metaKey || event.altKey || target.matches("input, textarea, select")) return;
  // Someone who types a sentence outside the comment box must not decide by it.
  if (target === chosen && key !== "Enter" && key !== "Tab") target.blur();
  const control = [...document.querySelectorAll("[data-key]")].find((it) => it.dataset.key === key.toLowerCase());
  if (!control) return;
  event.preventDefault();
  if (control.matches("a")) return control.click();
  control.focus();
  chosen = control.matches("button") ? control : null;
});
