// The file view: its heading, its outline, and the way from a name to its definition or uses.

import { Latest } from "./api.js";
import * as code from "./code.js";
import { $, counted, el, fill, notice, number, walkable } from "./dom.js";
import { placeOf, question } from "./results.js";
import { NO_FILE, current, go, link } from "./state.js";

const MAX_SYMBOLS = 500;
// A name is looked up in its whole repository, whatever narrowed the search that led to it.
const UNFILTERED = { in: "", lang: "", kind: "", glob: "" };

const [reading, lookup] = [new Latest(), new Latest()];
let shown = { key: "" };

/** Shows the state's file at its line. It is read only if it is another file, or `again` is set. */
export async function show(state, again) {
  const repo = state.from || state.repo;
  const key = JSON.stringify([repo, state.file]);
  lookup.cancel();
  $("menu").togglePopover(false);
  if (key === shown.key && !again) {
    if (state.line !== shown.line) select(state.line);
    return;
  }
  if (key !== shown.key) {
    code.clear();
    for (const id of ["facts", "file-notes", "symbols"]) fill($(id));
    $("outline-filter").value = "";
  }
  shown = { key, repo, line: state.line, outline: [] };
  if (!state.file) return reading.cancel();
  fill($("crumbs"), crumbs(repo, state.file));
  $("file").ariaBusy = "true";
  const outcome = await reading.call("file", { repos: repo ? [repo] : [], path: state.file });
  if (!outcome) return;
  const { data, error } = outcome;
  $("file").ariaBusy = "false";
  $("outline").hidden = !data?.outline.length;
  if (error) {
    code.clear();
    return fill($("file-notes"), notice("error", error.message));
  }
  const summary = data.summary && notice("note", data.summary, "Model-written summary.");
  fill($("file-notes"), data.notes.map((note) => notice("warning", note)), summary);
  fill($("facts"), `${data.language} · ${counted(code.open(data.text, data.language), "line")}`);
  Object.assign(shown, { outline: data.outline, loaded: true });
  listSymbols();
  select(shown.line);
}

function select(lines) {
  shown.line = lines;
  const [first, last] = lines.split("-").map((part) => parseInt(part, 10) || 0);
  if (shown.loaded) code.select(first, last || first);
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
    node.addEventListener("click", () => select(`${line}`)); // also when the address names that line already
    return node;
  });
  const rest = found.length - links.length;
  fill($("symbols"), links, rest > 0 && el("p.quiet", `${number(rest)} more. Type to narrow the list.`));
}

/** Notes where the reader is, so that Back returns to this very line. */
function leave(changes, focus) {
  go({ line: `${code.cursorLine()}` }, { replace: true });
  go(changes, { focus });
}

const about = (mode, name) => ({ ...UNFILTERED, repo: shown.repo, from: "", mode, q: name });

function uses(name) {
  leave(about("refs", name), "hits");
}

async function definition(name) {
  const changes = about("symbol", name);
  const outcome = await lookup.call("ask", question({ ...current(), ...changes }));
  if (!outcome) return;
  const hits = outcome.data?.results ?? [];
  if (hits.length === 1) leave({ ...changes, ...placeOf(hits[0], shown.repo) }, "code");
  else leave(changes, "hits");
}

function offer(name) {
  const [menu, box] = [$("menu"), name.getBoundingClientRect()];
  fill($("menu-name"), name.textContent);
  menu.togglePopover(true);
  const fits = box.bottom + menu.offsetHeight + 8 < innerHeight;
  menu.style.top = `${fits ? box.bottom + 4 : box.top - menu.offsetHeight - 4}px`;
  menu.style.left = `${Math.max(Math.min(box.left, innerWidth - menu.offsetWidth - 8), 8)}px`;
}

function act(action) {
  const name = code.picked()?.textContent;
  $("menu").togglePopover(false);
  if (name) action(name);
}

function onKey(event) {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key === "d") act(definition);
  else if (event.key === "u") act(uses);
  else if (event.currentTarget === $("menu") && /^Arrow(Up|Down)$/.test(event.key)) {
    $("menu").querySelector("button:not(:focus)").focus();
  } else if (event.currentTarget === $("code") && event.key === "Enter") {
    if (code.picked()) offer(code.picked());
    else go({ line: `${code.cursorLine()}` }, { merge: "line" });
  } else return;
  event.preventDefault();
}

export const close = () => go(NO_FILE, { focus: "hits" });

$("code").addEventListener("keydown", onKey);
$("menu").addEventListener("keydown", onKey);
$("code").addEventListener("click", ({ target, shiftKey }) => {
  if (target.matches(".line")) {
    const ends = [Number(target.textContent), ...(shiftKey ? [code.cursorLine()] : [])].sort((a, b) => a - b);
    go({ line: ends.join("-") }, { merge: "line" });
  } else if (target.matches(".name") && getSelection().isCollapsed) {
    code.pick(target);
    offer(target);
  }
});
$("code").addEventListener("wheel", () => $("menu").togglePopover(false), { passive: true });
$("to-definition").addEventListener("click", () => act(definition));
$("to-uses").addEventListener("click", () => act(uses));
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
