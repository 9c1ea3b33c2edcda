// What the other modules share. Text from users is only ever set with textContent.

export const one = (selector, within = document) => within.querySelector(selector);
export const all = (selector, within = document) => [...within.querySelectorAll(selector)];
export const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
export const parse = (html) => new DOMParser().parseFromString(html, "text/html");
export const SILENT = "The console is not answering. Is `mapfold ui` still running?";

// What would be lost by leaving the page: forms with unsaved text, and uploads.
export const unfinished = new Set();
addEventListener("beforeunload", (event) => unfinished.size && event.preventDefault());

export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });
}

// With `fields` it is a POST. If the server asks a question, the error holds the `answers`.
export async function ask(url, fields) {
  const headers = { "Content-Type": "application/json" };
  const options = fields && { method: "POST", headers, body: JSON.stringify(fields) };
  const answer = await fetch(url, options).catch(() => Promise.reject(new Error(SILENT)));
  const text = await answer.text();
  if (answer.ok) return text;
  if (answer.headers.get("Content-Type") !== "application/json") throw new Error(text);
  const { question, answers } = JSON.parse(text);
  throw Object.assign(new Error(question), { answers });
}

// Not through URLSearchParams, which would damage a file name that is not UTF-8.
export function withQuery(url, fields) {
  const [page, query = ""] = url.split("?");
  const kept = query.split("&").filter((pair) => pair && !(pair.split("=")[0] in fields));
  const added = Object.entries(fields).filter(([, value]) => value);
  const pairs = [...kept, ...added.map(([name, value]) => `${name}=${encodeURIComponent(value)}`)];
  return new URL(pairs.length ? `${page}?${pairs.join("&")}` : page, document.baseURI).href;
}

export function announce(text) {
  const notice = one("#notice");
  notice.textContent = text;
  clearTimeout(notice.timer);
  notice.timer = setTimeout(() => (notice.textContent = ""), 12_000);
}

// Unlike setting `value`, this can be undone.
export function typeInto(field, text) {
  field.focus();
  document.execCommand("insertText", false, text);
}

// A browser's Back refills some fields and not others, which pairs old text with a new digest.
// So forms opt out of that, and `save` and `restore` keep their state as a whole.
export function keepDraft(kind, save, restore) {
  addEventListener("pagehide", () => {
    sessionStorage.setItem(kind, JSON.stringify({ url: location.href, state: save() }));
  });
  const draft = JSON.parse(sessionStorage.getItem(kind));
  const returned = performance.getEntriesByType("navigation")[0]?.type === "back_forward";
  if (returned && draft?.url === location.href) restore(draft.state);
}
