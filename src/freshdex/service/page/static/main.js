// Signs in, draws the view that the address names, follows the service's progress, and holds the page-wide keys.

import { KEY, Latest, call } from "./api.js";
import { $, fill, step, visible } from "./dom.js";
import * as file from "./file.js";
import * as form from "./form.js";
import * as repos from "./repos.js";
import * as results from "./results.js";
import { MODES, current, go, takeToken } from "./state.js";

const [BUSY_MS, IDLE_MS] = [700, 4000];
const THEME = "freshdex-theme";

const status = new Latest();
let [timer, polledFor, asking] = [0, null, null];

async function start() {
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
  if (data) {
    form.offer(data);
    repos.show(data.repos, polledFor);
  } else {
    repos.say("bad", error.code === "offline" ? "No connection" : "Needs attention");
  }
  $("trouble").hidden = !error;
  fill($("trouble"), error?.message.replaceAll("`", ""));
  timer = setTimeout(() => document.hidden || poll(), data?.repos.some(repos.busy) ? BUSY_MS : IDLE_MS);
  if (wasHidden) draw(current().file ? "code" : "query", true);
}

async function draw(focus = "", again = false) {
  if ($("app").hidden) return;
  const state = current();
  const searching = results.hasQuery(state);
  document.title = visible([state.file.split("/").at(-1), state.q.slice(0, 80), "freshdex"].filter(Boolean).join(" · "));
  [$("home").hidden, $("results").hidden, $("file").hidden] = [searching || !!state.file, !searching, !state.file];
  $("app").classList.toggle("reading", Boolean(state.file));
  form.show(state);
  if (state.repo !== polledFor || focus === "repos") poll();
  // Opening a hit reads its file again, so that the lines are those on disk now.
  file.show(state, again || (focus === "code" && $("hits").contains(document.activeElement)));
  const mine = (asking = results.show(state, again || focus === "fresh hits"));
  if (focus === "code") $("code").focus();
  else if (focus === "query") form.query.focus();
  else if (focus === "repos") $("repos").querySelector("a")?.focus();
  else if (focus) {
    const typed = form.query.value;
    await mine;
    if (mine === asking && typed === form.query.value && !results.focus()) form.query.focus();
  }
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
  o: () => $("outline-filter").focus(),
  r: () => go(repos.OVERVIEW, { focus: "repos" }),
  t: switchTheme,
};

addEventListener("keydown", (event) => {
  const covered = $("app").hidden || $("keys").open || $("menu").matches(":popover-open");
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.isComposing || covered) return;
  const typing = event.target.type === "text" || event.target.matches("select");
  const digit = event.altKey ? /^Digit(\d)$/.exec(event.code)?.[1] : !typing && event.key;
  // On some keyboards Alt with a digit types a symbol, which a pattern may need.
  const mode = !(typing && /^[#@|[\]{}\\~]$/.test(event.key)) && MODES[digit - 1];
  if (mode) form.submit({ mode }, { focus: "query" });
  else if (event.key === "Escape") back(event.target);
  else if (typing || event.altKey) return;
  else if (Object.hasOwn(KEYS, event.key)) KEYS[event.key]();
  else if (!(step(event) > 0 && event.target.matches("body, #results") && results.focus())) return;
  event.preventDefault();
});

document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "";
$("theme").addEventListener("click", switchTheme);
$("help").addEventListener("click", KEYS["?"]);
addEventListener("view", ({ detail }) => draw(detail.focus));
addEventListener("popstate", start);
addEventListener("storage", ({ key }) => key === KEY && poll()); // another tab has signed in
document.addEventListener("visibilitychange", () => document.hidden || poll());
start();
