// Changing a page in place: after an action, while a job runs, and as its pieces arrive.

import { all, ask, on, one, parse } from "./page.js";

const UNASKED_MILLISECONDS = 3000;
const FOCUSABLE = "a[href], button, input, select, [tabindex]";

// Nodes that stay are never moved, so focus, scrolling, ticks and open details survive.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (old.matches("[data-piece], [data-keep], .problem, select")) return;
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
}

function morphChildren(old, fresh) {
  const ids = new Set([...fresh.children].map((child) => child.id));
  for (const child of [...old.children]) if (child.id && !ids.has(child.id)) child.remove();
  const byId = new Map([...old.children].map((child) => [child.id, child]));
  const children = [...fresh.childNodes];
  children.forEach((child, at) => {
    // An element with an id is matched only by that id: a tick must never move to another run.
    const twin = child.id && byId.get(child.id);
    while (twin && old.childNodes[at] !== twin && !old.childNodes[at].id) old.childNodes[at].remove();
    const here = old.childNodes[at] ?? null;
    if (twin && twin !== here) old.insertBefore(twin, here);
    if (twin) morph(twin, child);
    else if (!here || here.id || child.id) old.insertBefore(child, here);
    else if (here.nodeName === child.nodeName) morph(here, child);
    else here.replaceWith(child);
  });
  while (old.childNodes.length > children.length) old.lastChild.remove();
}

// If what had the focus has gone, the nearest thing that remains takes it.
function keepingFocus(change) {
  const trail = [];
  for (let node = document.activeElement; node && node !== document.body; node = node.parentElement) {
    trail.push(node, ...(node.matches("tr") ? [node.nextElementSibling] : []));
  }
  change();
  if (!trail.length || document.activeElement !== document.body) return;
  const near = trail.filter((node) => node?.isConnected).map((node) => one(FOCUSABLE, node));
  near.find(Boolean)?.focus({ preventScroll: true });
}

// A log follows its end. While the user reads or selects further up, it is left exactly as it is.
function isHeld(log) {
  const selected = !getSelection().isCollapsed && log.contains(getSelection().anchorNode);
  return selected || log.scrollHeight - log.scrollTop - log.clientHeight > 30;
}

export async function refresh() {
  const turn = (refresh.turn = {});
  const html = await ask(location.href).catch(() => null);
  if (refresh.turn !== turn) return;
  one("#offline").hidden = html !== null;
  if (html === null) return;
  const fresh = parse(html);
  const log = one("[data-follow]");
  const held = log && isHeld(log);
  log?.closest("section").toggleAttribute("data-keep", held);
  keepingFocus(() => morph(one("main"), one("main", fresh)));
  document.title = fresh.title;
  if (log && !held) log.scrollTop = log.scrollHeight;
  loadPieces();
}

async function stayLive(main) {
  while (main.dataset.live || one("[data-keep] [data-follow]")) {
    await new Promise((wake) => setTimeout(wake, Number(main.dataset.live || 1500)));
    if (!document.hidden) await refresh();
  }
}

on("click", "[data-resume]", () => {
  getSelection().removeAllRanges();
  one("[data-follow]").scrollTo(0, 1e9);
  refresh();
});

// A piece is loaded after its page. A large result takes many requests to read: its [data-more]
// button names the next, which is made unasked for a while, or to the end if it is "needed".

export async function load(piece, url, until = Date.now() + UNASKED_MILLISECONDS) {
  const turn = (piece.turn = {});
  while (url) {
    const fresh = await ask(url).then(parse, (error) => error);
    if (piece.turn !== turn) return;
    if (fresh instanceof Error) return piece.replaceChildren(fresh.message);
    // A whole page may come back. If the piece is no longer in it, the page is out of date.
    const content = one("main", fresh) ? fresh.getElementById(piece.id) : fresh.body;
    if (!content) return refresh();
    keepingFocus(() => morphChildren(piece, content));
    const more = one("[data-more]", piece);
    url = more && (Date.now() < until || more.dataset.more === "needed") && more.dataset.load;
    if (url) more.textContent = "Reading…";
  }
}

function loadPieces() {
  for (const piece of all("[data-piece]")) if (!piece.turn) load(piece, piece.dataset.piece);
}

on("click", "[data-load]", (button) => {
  const until = "more" in button.dataset ? Infinity : undefined;
  load(button.closest("[data-piece]"), button.dataset.load, until);
});

one("[data-follow=end]")?.scrollTo(0, 1e9);
loadPieces();
stayLive(one("main"));
