// The form for a new job: the chosen job's own fields, picking inputs, and explaining.

import { fieldsOf } from "./forms.js";
import { load } from "./live.js";
import { all, ask, keepDraft, on, one, parse, typeInto } from "./page.js";

const form = one("[data-job]");
const own = one("#own");
const picker = one("#picker");
const explanation = one("#explanation");
// Fields that appear later. The server fills them in from what it is sent.
const isOwn = (field) => own.contains(field);

async function showFields(fields = fieldsOf(form)) {
  const turn = (own.turn = {});
  explanation.textContent = "";
  if (!fields.job) return;
  const html = await ask("submit/fields", fields).catch(() => null);
  if (own.turn !== turn || html === null) return;
  // What was typed while the job was loading must stay.
  const typed = all("[name]", own).filter((field) => field.edited);
  const focused = own.contains(document.activeElement) && document.activeElement.id;
  own.replaceChildren(...parse(html).body.childNodes);
  for (const { id, value } of typed) Object.assign(document.getElementById(id) ?? {}, { value });
  one("#unnamed").disabled = Boolean(one("[name^='named.']", own));
  if (focused) document.getElementById(focused)?.focus();
}

on("input", "#own [name]", (field) => (field.edited = true));
on("change", "#job, [name='values.mapfold.files']", () => showFields());
on("click", "[data-tab]", ({ dataset }) => typeInto(document.getElementById(dataset.tab), "\t"));

on("click", "[data-pick]", ({ dataset }) => {
  picker.target = dataset.pick;
  picker.showModal();
  if (!one("[data-choose]", picker)) load(one("[data-piece]", picker), "files/pick");
});
on("click", "[data-choose]", ({ dataset }) => {
  const box = document.getElementById(picker.target);
  picker.close();
  box.setSelectionRange(box.value.length, box.value.length);
  typeInto(box, (/[^\n]$/.test(box.value) ? "\n" : "") + dataset.choose);
});

on("click", "#explain", async () => {
  explanation.textContent = "Loading the job…";
  explanation.textContent = await ask("submit/explain", fieldsOf(form)).then(
    (reply) => JSON.parse(reply).text,
    (error) => error.message,
  );
  explanation.scrollIntoView({ block: "nearest" });
});

let fields;
keepDraft(
  "job",
  () => fieldsOf(form),
  (kept) => {
    fields = kept;
    for (const field of all("[name]", form).filter((each) => !isOwn(each))) {
      const value = kept[field.name] ?? kept.values?.[field.name.replace("values.", "")] ?? "";
      field[field.type === "checkbox" ? "checked" : "value"] = value;
      if (value) field.closest("details")?.setAttribute("open", "");
    }
  },
);
showFields(fields);
