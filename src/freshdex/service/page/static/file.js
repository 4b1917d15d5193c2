// The file view: its heading, its outline, and the way from a name to its definition or uses.

import { Latest } from "./api.js";
import * as code from "./code.js";
import { $, counted, el, fill, notice, number, step, walkable } from "./dom.js";
import { placeOf } from "./results.js";
import { NO_FILE, current, go, link } from "./state.js";

const MAX_SYMBOLS = 500;
const NARROW = matchMedia("(max-width: 700px)"); // as in page.css
// A name is looked up in its whole repository, whatever narrowed the search that led to it.
const UNFILTERED = { in: "", lang: "", kind: "", glob: "" };

const [reading, colouring, lookup] = [new Latest(), new Latest(), new Latest()];
let shown = { key: "" };

const request = () => ({ repos: shown.repo ? [shown.repo] : [], path: shown.path });
export const place = () => shown.digest && { ...code.place(), focused: document.activeElement === $("code") };

/** Whether reading it again may give more, though nothing has changed. */
export const unfinished = () => shown.unfinished && !reading.waiting;

/** Shows the state's file at its line, or at a `restored` place. A line is never marked in text that has changed. */
export async function show(state, restored) {
  const repo = state.from || state.repo;
  const key = JSON.stringify([repo, state.file]);
  if (key === shown.key && state.line === shown.line && !restored) return;
  lookup.cancel();
  $("menu").togglePopover(false);
  if (key !== shown.key) {
    code.clear();
    for (const id of ["facts", "file-notes", "symbols"]) fill($(id));
    $("outline-filter").value = "";
    shown = { key, repo, path: state.file, outline: [] };
  }
  Object.assign(shown, { line: state.line, pending: { restored } });
  if (!state.file) return reading.cancel();
  fill($("crumbs"), crumbs(repo, state.file));
  $("file").ariaBusy = `${!shown.digest}`;
  await refresh();
}

/** Reads the file again if it has changed, and keeps the reader's place. */
export async function refresh() {
  if (!shown.path) return;
  const outcome = await reading.call("file", { ...request(), digest: shown.digest ?? "" });
  if (!outcome) return;
  const { data, error } = outcome;
  $("file").ariaBusy = "false";
  shown.unfinished = Boolean(error || data.notes.length);
  if (error) return fail(error);

  if (data.digest !== shown.digest) open(data);
  const summary = shown.summary && notice("note", shown.summary, "Model-written summary.");
  fill($("file-notes"), data.notes.map((note) => notice("warning", note)), summary);
  if (shown.pending) {
    select(shown.line);
    if (shown.pending.restored) code.moveTo(shown.pending.restored);
    shown.pending = null;
  }
  if (!shown.coloured) colour();
}

function fail(error) {
  if (shown.digest) shown.pending ??= { restored: code.place() };
  Object.assign(shown, { digest: "", outline: [] });
  code.clear();
  for (const id of ["facts", "symbols"]) fill($(id));
  fill($("file-notes"), notice("error", error.message));
}

function open({ digest, text, language, outline, summary, colours }) {
  const hasChanged = shown.digest && !shown.pending;
  Object.assign(shown, { digest, outline, summary, coloured: colours !== undefined });
  $("menu").togglePopover(false);
  fill($("facts"), `${language} · ${counted(code.open(text, colours), "line")}`);
  $("outline").classList.toggle("empty", !outline.length);
  listSymbols();
  if (hasChanged && shown.line) mark("", { replace: true }); // other text may be on those lines now
}

async function colour() {
  const outcome = await colouring.call("colours", request());
  if (!outcome) return;
  shown.coloured = outcome.data?.digest === shown.digest;
  if (shown.coloured) code.colour(outcome.data.lines);
  else shown.unfinished = true;
}

function select(lines, stay) {
  const [first, last] = lines.split("-").map((part) => parseInt(part, 10) || 0);
  if (shown.digest) code.select(first, last || first, stay);
}

/** Marks lines that the reader can see, and puts them in the address. */
function mark(lines, options) {
  shown.line = lines;
  select(lines, true);
  go({ line: lines }, options);
}

function crumbs(repo, path) {
  const names = path.split("/");
  const folders = names.slice(0, -1).flatMap((name, at) => {
    const folder = link("a", { repo, from: "", in: names.slice(0, at + 1).join("/") }, "query", name);
    folder.title = "Search in this folder";
    return [folder, "/"];
  });
  return [repo && el("span.tag", repo), ...folders, el("strong", names.at(-1))];
}

function listSymbols() {
  const wanted = $("outline-filter").value.trim().toLowerCase();
  const found = shown.outline.filter(({ name }) => name.toLowerCase().includes(wanted));
  const links = found.slice(0, MAX_SYMBOLS).map(({ name, kind, line, depth }, at) => {
    const outer = depth && !wanted && found.slice(0, at).findLast((each) => each.depth < depth)?.name;
    const label = outer && name.startsWith(`${outer}.`) ? name.slice(outer.length + 1) : name;
    const node = link("a", { line: `${line}` }, "code", el("i", kind[0]), el("span", label));
    node.firstChild.ariaHidden = "true";
    node.dataset.kind = node.title = kind;
    node.tabIndex = at ? -1 : 0;
    node.style.setProperty("--depth", wanted ? 0 : Math.min(depth, 6));
    node.addEventListener("click", () => {
      select(`${line}`); // also when the address names that line already
      if (NARROW.matches) showOutline(false);
    });
    return node;
  });
  const rest = found.length - links.length;
  const focused = [...$("symbols").children].indexOf(document.activeElement);
  fill($("symbols"), links, rest > 0 && el("p.quiet", `${number(rest)} more. Type to narrow the list.`));
  links[focused]?.focus();
}

/** Notes where the reader is, so that Back returns to this very line. */
function leave(changes, focus) {
  mark(`${code.cursorLine()}`, { replace: true });
  // In a narrow window the file would cover the hits that were asked for.
  go(NARROW.matches && focus === "hits" ? { ...changes, ...NO_FILE } : changes, { focus });
}

const about = (mode, name, rel = "") => ({ ...UNFILTERED, repo: shown.repo, from: "", mode, q: name, rel });

/** What the picked name means where it stands. Null if the file has changed, which is then shown as it is now. */
async function meaning() {
  const outcome = await lookup.call("name", { ...request(), ...code.position() });
  if (outcome?.error) fill($("file-notes"), notice("error", outcome.error.message));
  else if (outcome?.data.digest === shown.digest) return outcome.data;
  else if (outcome) await refresh();
  return null;
}

async function definition() {
  const meant = await meaning();
  if (!meant) return;
  const [only, other] = meant.definitions;
  if (only && !other) leave(placeOf({ ...only, repo: shown.repo }, current().repo), "code");
  else leave(about("symbol", meant.name), "hits");
}

async function relatives(rel) {
  const meant = await meaning();
  if (!meant) return;
  const [only, other] = meant.definitions;
  const subject = only && !other && !only.is_local ? `${only.path}:${only.start_line}` : meant.name;
  leave(about("refs", subject, rel), "hits");
}

const ACTIONS = {
  d: definition,
  u: () => relatives(""),
  c: () => relatives("callers"),
  e: () => relatives("callees"),
  i: () => relatives("impls"),
};

function offer(name) {
  const [menu, box] = [$("menu"), name.getBoundingClientRect()];
  fill($("menu-name"), name.textContent);
  menu.togglePopover(true);
  const fits = box.bottom + menu.offsetHeight + 8 < innerHeight;
  menu.style.top = `${fits ? box.bottom + 4 : box.top - menu.offsetHeight - 4}px`;
  menu.style.left = `${Math.max(Math.min(box.left, innerWidth - menu.offsetWidth - 8), 8)}px`;
}

function act(key) {
  $("menu").togglePopover(false);
  if (code.picked()) ACTIONS[key]();
}

function onKey(event) {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  if (Object.hasOwn(ACTIONS, event.key)) act(event.key);
  else if (event.currentTarget === $("menu") && step(event)) {
    const buttons = [...$("menu").querySelectorAll("button")];
    buttons.at((buttons.indexOf(event.target) + step(event)) % buttons.length).focus();
  } else if (event.currentTarget === $("code") && event.key === "Enter") {
    if (code.picked()) offer(code.picked());
    else mark(`${code.cursorLine()}`, { merge: "line" });
  } else return;
  event.preventDefault();
}

export function showOutline(visible) {
  $("outline").hidden = !visible;
  $("outline-toggle").ariaExpanded = `${visible}`;
}

export const close = () => go(NO_FILE, { focus: "hits" });

$("code").addEventListener("keydown", onKey);
$("menu").addEventListener("keydown", onKey);
$("code").addEventListener("click", ({ target, shiftKey }) => {
  if (target.matches(".line")) {
    const line = Number(target.textContent);
    if (!shiftKey) code.setCursor(line); // which stays the other end of a range
    mark([...new Set([line, code.cursorLine()])].sort((a, b) => a - b).join("-"), { merge: "line" });
  } else if (target.matches(".name") && getSelection().isCollapsed) {
    code.pick(target);
    offer(target);
  }
});
$("code").addEventListener("wheel", () => $("menu").togglePopover(false), { passive: true });
for (const button of $("menu").querySelectorAll("button")) {
  button.addEventListener("click", () => act(button.querySelector("kbd").textContent));
}
$("outline-toggle").addEventListener("click", () => showOutline($("outline").hidden));
showOutline(!NARROW.matches);
NARROW.addEventListener("change", () => showOutline(!NARROW.matches));
$("close").addEventListener("click", close);
$("outline-filter").addEventListener("input", listSymbols);
$("outline-filter").addEventListener("keydown", (event) => {
  const first = $("symbols").querySelector("a");
  if (event.key === "ArrowDown") first?.focus();
  else if (event.key === "Enter") first?.click();
  else return;
  event.preventDefault();
});
walkable($("symbols"), (direction) => direction < 0 && $("outline-filter").focus());
