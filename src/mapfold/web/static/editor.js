// The text editor.

import { announce, keepDraft, one, typeInto, unfinished } from "./page.js";

const form = one("[data-editor]");
const { text, digest, name } = form.elements;
let escaped = false;

function indent(outwards) {
  const { value, selectionStart: from, selectionEnd: to } = text;
  const unit = name.value.endsWith(".py") && !/^\t/m.test(value) ? "    " : "\t";
  if (!outwards && from === to) return typeInto(text, unit);
  const start = from && value.lastIndexOf("\n", from - 1) + 1;
  const end = (value + "\n").indexOf("\n", Math.max(to - 1, from));
  const old = value.slice(start, end);
  const lines = outwards ? old.replace(/^(\t| {1,4})/gm, "") : old.replace(/^(?=.)/gm, unit);
  if (lines === old) return;
  text.setSelectionRange(start, end);
  typeInto(text, lines);
  const caret = Math.max(from + lines.length - old.length, start);
  text.setSelectionRange(from === to ? caret : start, from === to ? caret : start + lines.length);
}

// Escape, then Tab, leaves the box, so that the keyboard is never trapped.
text.addEventListener("keydown", (event) => {
  if (event.key === "Tab" && !escaped && !(event.ctrlKey || event.altKey || event.metaKey)) {
    event.preventDefault();
    indent(event.shiftKey);
  }
  if (event.key !== "Shift") escaped = event.key === "Escape";
});

let leaving = false;

function stay() {
  unfinished.add(form);
  announce("Saved. What you have typed since is not saved yet.");
}

form.addEventListener("input", () => {
  unfinished.add(form);
  if (!leaving) return;
  stop(); // The page that follows a save is on its way, and would take this text with it.
  [leaving, form.ariaBusy] = [false, null];
  stay();
});

form.addEventListener("sent", ({ detail: { sent, reply } }) => {
  form.setAttribute("action", reply.action);
  [digest.value, name.value] = [reply.digest, reply.name];
  leaving = text.value === sent.text;
  if (!leaving) stay();
});

addEventListener("pagehide", () => (leaving = false));

keepDraft(
  "editor",
  () => [form.getAttribute("action"), digest.value, name.value, text.value, unfinished.has(form)],
  ([action, ...values]) => {
    const changed = action === form.getAttribute("action") && values[0] !== digest.value;
    form.setAttribute("action", action);
    [digest.value, name.value, text.value] = values;
    if (values[3]) unfinished.add(form);
    if (changed) one(".problem", form).textContent = "The file has changed since. Reload to see how.";
  },
);
