// What the page shows is all in its address, after the "#". So every view is a link, and Back always works.

import { el } from "./dom.js";

export const MODES = ["search", "grep", "symbol", "refs", "files"];
export const SEARCH = ["repo", "in", "mode", "q", "lang", "kind", "glob", "rank", "rel", "case", "word", "fixed"];
export const NO_FILE = { from: "", file: "", line: "" };
const FIELDS = [...SEARCH, ...Object.keys(NO_FILE)];

// A file name's invalid bytes arrive as lone surrogates, which the standard encoding refuses or replaces.
function encode(text) {
  const escaped = (part, at) => (at % 2 ? `%u${part.charCodeAt(0).toString(16)}` : encodeURIComponent(part));
  return text.split(/(\p{Cs})/u).map(escaped).join("").replaceAll("%2F", "/").replaceAll("%20", "+");
}

function decode(text) {
  const plain = (part) => new URLSearchParams(`v=${part}`).get("v");
  const unescaped = (part, at) => (at % 2 ? String.fromCharCode(parseInt(part, 16)) : plain(part));
  return text.split(/%u(d[89a-f][0-9a-f]{2})/i).map(unescaped).join("");
}

function given() {
  const pairs = location.hash.slice(1).split("&").map((pair) => pair.split(/=(.*)/s));
  return new Map(pairs.map(([name, value]) => [name, decode(value ?? "")]));
}

export function current() {
  const found = given();
  const state = Object.fromEntries(FIELDS.map((name) => [name, found.get(name) ?? ""]));
  return { ...state, mode: MODES.includes(state.mode) ? state.mode : "search" };
}

function address(changes) {
  const state = { ...current(), ...changes };
  const set = FIELDS.filter((name) => state[name] && !(name === "mode" && state.mode === "search"));
  return `#${set.map((name) => `${name}=${encode(String(state[name]))}`).join("&")}`;
}

/** The address's one-time token, if any. It is taken out of the address and of the tab's history. */
export function takeToken() {
  const token = given().get("token");
  if (token !== undefined) history.replaceState(history.state, "", address({}));
  return token;
}

// Where the reader was in each entry of the history: scroll, focus, and how much was loaded. It outlasts a reload.
const PLACES = "freshdex-places";
const places = new Map(JSON.parse(sessionStorage.getItem(PLACES) ?? "[]"));
const newEntry = () => ({ id: `${Date.now()}-${Math.random()}` });
let [entry, readPlace] = [null, () => undefined];

export const onLeave = (read) => (readPlace = read);

function leave() {
  const place = entry && readPlace();
  if (place) places.set(entry.id, place);
}

/** After a load, Back or Forward: where the reader was in this entry, if it was seen before. */
export function arrive() {
  leave();
  if (!history.state) history.replaceState(newEntry(), "");
  [entry, run] = [history.state, ""];
  return places.get(entry.id);
}

addEventListener("pagehide", () => {
  leave();
  sessionStorage.setItem(PLACES, JSON.stringify([...places].slice(-100)));
});

const READ_MS = 2000; // a view that stood this long was read
let [run, changedAt] = ["", 0];

/** Makes the next change a new step in the history. */
export const endRun = () => (run = "");

/** Changes the view. Quick changes with the same `merge`, such as keystrokes, share one entry in the history. */
export function go(changes, { merge = "", replace = false, focus = "" } = {}) {
  replace ||= merge && merge === run && Date.now() - changedAt < READ_MS;
  const next = address(changes);
  if (next !== address({})) {
    if (!replace) leave();
    history[replace ? "replaceState" : "pushState"]((entry = replace ? entry : newEntry()), "", next);
    changedAt = Date.now();
  }
  run = merge;
  dispatchEvent(new CustomEvent("view", { detail: { focus } }));
}

/** A real link to the current view with these changes, so it can also be copied or opened in a new tab. */
export function link(spec, changes, focus, ...children) {
  const node = el(spec, ...children);
  node.href = "#";
  const refresh = () => (node.href = address(changes));
  node.addEventListener("pointerenter", refresh);
  node.addEventListener("focus", refresh);
  node.addEventListener("click", (event) => {
    refresh();
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes, { focus });
  });
  return node;
}
