// Sending forms, asking their questions, and opening dialogs.

import { refresh } from "./live.js";
import { all, announce, ask, make, on, one, unfinished, withQuery } from "./page.js";

// data-many gathers fields into a list. One named `a.b` goes into the object `a`, unless it is at
// its data-default, or is data-optional and blank. data-exact is a value that a field cannot hold.
export function fieldsOf(form) {
  const fields = {};
  for (const field of all("[name]:enabled", form)) {
    const { name, dataset } = field;
    const [group, key] = name.split(/\.(.*)/s);
    let value = field.type !== "checkbox" || field.checked ? field.value : "";
    if (dataset.exact && value === field.defaultValue) value = JSON.parse(dataset.exact);
    if (key) {
      const unset = value === dataset.default || (!value && "optional" in dataset);
      if (!unset) (fields[group] ??= {})[key] = value;
    } else if (!("many" in dataset)) fields[name] = value;
    else if (value) (fields[name] ??= []).push(value);
  }
  return fields;
}

function complain(form, error) {
  const problem = one(".problem", form);
  const buttons = Object.entries(error.answers ?? {}).map(([textContent, fields]) =>
    make("button", { type: "button", textContent, onclick: () => send(form, fields) }),
  );
  problem.replaceChildren(error.message, ...buttons);
  problem.scrollIntoView({ block: "nearest" });
}

// `answer` holds for this one request, so no agreement to overwrite outlives its question.
async function send(form, answer = {}) {
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  one(".problem", form).textContent = "";
  try {
    const sent = { ...fieldsOf(form), ...answer };
    const reply = JSON.parse(await ask(form.getAttribute("action"), sent));
    unfinished.delete(form);
    form.dispatchEvent(new CustomEvent("sent", { detail: { sent, reply } }));
    form.closest("dialog")?.close();
    if (reply.next && !unfinished.size) {
      // It stays busy, so that a double click cannot start two runs.
      return location.assign(new URL(reply.next, document.baseURI));
    }
    if (reply.notice) announce(reply.notice);
    if (!unfinished.has(form)) await refresh();
  } catch (error) {
    complain(form, error);
  }
  form.ariaBusy = null;
}

on("submit", "form", (form, event) => {
  event.preventDefault();
  const { dataset } = form;
  if ("filter" in dataset) location.assign(withQuery(form.getAttribute("action"), fieldsOf(form)));
  else if (!dataset.confirm || confirm(dataset.confirm)) send(form);
});
on("change", "[data-filter] select", (select) => select.form.requestSubmit());
// A question is about the form as it was sent.
on("input", "form", (form) => one(".problem:has(button)", form)?.replaceChildren());
on("keydown", "textarea", (box, event) => {
  const sends = event.ctrlKey || event.metaKey || (box.rows === 1 && !event.shiftKey);
  if (event.key !== "Enter" || event.isComposing || !sends) return;
  event.preventDefault();
  box.form.requestSubmit();
});

// Back may bring a page back as it was left, though what it shows has changed since.
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted) return;
  for (const form of all("form")) "filter" in form.dataset ? form.reset() : (form.ariaBusy = null);
  if (!one("[data-editor], [data-job]")) refresh();
});

on("click", "[data-close]", (button) => button.closest("dialog").close());
on("click", "[data-dialog]", ({ dataset }) => {
  const dialog = document.getElementById(dataset.dialog);
  const name = one("[name=name]", dialog);
  if (dataset.action) one("form", dialog).setAttribute("action", dataset.action);
  if (dataset.subject) one("[data-subject]", dialog).textContent = dataset.subject;
  if (name) name.value = dataset.value ?? "";
  one(".problem", dialog).textContent = "";
  dialog.showModal();
  name?.select();
});
