// Signs in, draws the view that the address names, follows the service's progress, and holds the page-wide keys.

import { KEY, Latest, call } from "./api.js";
import { $, fill, isTyping, step, visible } from "./dom.js";
import * as file from "./file.js";
import * as form from "./form.js";
import * as repos from "./repos.js";
import * as results from "./results.js";
import { MODES, arrive, current, go, onLeave, takeToken } from "./state.js";
import * as tree from "./tree.js";

const [BUSY_MS, IDLE_MS] = [700, 1500];
const THEME = "freshdex-theme";

const status = new Latest();
let [timer, polledFor, asking, version, restored] = [0, null, null, null, null];

async function start() {
  restored = arrive();
  const token = takeToken();
  if (token) {
    try {
      localStorage.setItem(KEY, (await call("enter", { token })).key);
      fill($("locked-reason"));
    } catch (error) {
      fill($("locked-reason"), error.message.replaceAll("`", "")); // seen only if the browser was not signed in before
    }
  }
  if ($("app").hidden) await poll();
  else draw();
}

async function poll() {
  clearTimeout(timer);
  polledFor = current().repo;
  const outcome = await status.call("repos", { repos: polledFor ? [polledFor] : [] });
  if (!outcome) return;
  const { data, error } = outcome;
  const [locked, wasHidden] = [error?.code === "unauthorized", $("app").hidden];
  [$("locked").hidden, $("app").hidden] = [!locked, locked];
  if (locked) return;
  const changed = Boolean(data) && version !== (version = data.version);
  if (data) {
    form.offer(data);
    repos.show(data.repos, polledFor, changed);
  } else {
    repos.say("bad", error.code === "offline" ? "No connection" : "Needs attention");
  }
  $("trouble").hidden = !error;
  fill($("trouble"), error?.message.replaceAll("`", ""));
  timer = setTimeout(() => document.hidden || poll(), data?.repos.some(repos.busy) ? BUSY_MS : IDLE_MS);
  if (wasHidden) draw(current().file ? "code" : "query", true);
  if (data) follow(changed);
}

/** Reads again what the disk has changed, and what failed or may have been stale. */
function follow(changed) {
  if (changed || results.unfinished()) results.refresh();
  if (changed || file.unfinished()) file.refresh();
  if (changed || tree.failed()) tree.refresh();
}

async function draw(focus = "", again = false) {
  if ($("app").hidden) return;
  const [state, place] = [current(), restored];
  restored = null;
  const searching = results.hasQuery(state);
  document.title = visible([state.file.split("/").at(-1), state.q.slice(0, 80), "freshdex"].filter(Boolean).join(" · "));
  $("home").hidden = searching || Boolean(state.file && !state.repo);
  [$("results").hidden, $("file").hidden] = [!searching, !state.file];
  $("app").classList.toggle("reading", Boolean(state.file));
  form.show(state);
  if (state.repo !== polledFor || focus === "repos") poll();

  file.show(state, place?.file);
  const browsing = searching || tree.show(state, place?.tree);
  const mine = (asking = results.show(state, again || focus === "fresh hits", place?.results));
  if (focus === "code" || place?.file?.focused) $("code").focus();
  else if (focus === "query") form.query.focus();
  else if (focus === "repos") $("repos").querySelector("a")?.focus();
  else if (focus) {
    const typed = form.query.value;
    await Promise.all([mine, browsing]);
    if (mine === asking && typed === form.query.value && !focusList()) form.query.focus();
  }
}

function focusList() {
  if (!$("results").hidden) return results.focus();
  const entry = $("browse").hidden ? null : $("tree").querySelector("a[tabindex='0']");
  entry?.focus();
  return Boolean(entry);
}

function switchTheme() {
  const dark = matchMedia("(prefers-color-scheme: dark)").matches;
  const system = dark ? "dark" : "light";
  const next = (document.documentElement.dataset.theme || system) === "dark" ? "light" : "dark";
  // Choosing what the system shows anyway goes back to following it.
  localStorage.setItem(THEME, (document.documentElement.dataset.theme = next === system ? "" : next));
}

function back(target) {
  if (target === $("outline-filter") || $("symbols").contains(target)) $("code").focus();
  else if (current().file) file.close();
  else form.query.focus();
}

const KEYS = {
  "/": () => (form.query.focus(), form.query.select()),
  "?": () => $("keys").showModal(),
  o: () => (file.showOutline(true), $("outline-filter").focus()),
  p: () => form.submit({ mode: "files", q: "" }, { focus: "query" }),
  r: () => go(repos.OVERVIEW, { focus: "repos" }),
  t: switchTheme,
};

addEventListener("keydown", (event) => {
  const covered = $("app").hidden || $("keys").open || $("menu").matches(":popover-open");
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.isComposing || covered) return;
  const typing = isTyping(event.target) || event.target.matches("select");
  const digit = event.altKey ? /^Digit(\d)$/.exec(event.code)?.[1] : !typing && event.key;
  // On some keyboards Alt with a digit types a symbol, which a pattern may need.
  const mode = !(typing && /^[#@|[\]{}\\~]$/.test(event.key)) && MODES[digit - 1];
  if (mode) form.submit({ mode }, { focus: "query" });
  else if (event.key === "Escape") back(event.target);
  else if (typing || event.altKey) return;
  else if (Object.hasOwn(KEYS, event.key)) KEYS[event.key]();
  else if (!(step(event) > 0 && event.target.matches("body, #results") && focusList())) return;
  event.preventDefault();
});

document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "";
$("theme").addEventListener("click", switchTheme);
$("help").addEventListener("click", KEYS["?"]);
addEventListener("view", ({ detail }) => draw(detail.focus));
addEventListener("popstate", start);
onLeave(() => !$("app").hidden && { results: results.place(), file: file.place(), tree: tree.place() });
addEventListener("storage", ({ key }) => key === KEY && poll()); // another tab has signed in
document.addEventListener("visibilitychange", () => document.hidden || poll());
start();
