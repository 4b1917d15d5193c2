// The query and its filters: typing changes the address, and the address fills in the fields.

import { $, el, fill, isTyping } from "./dom.js";
import { current, endRun, go } from "./state.js";

const PAUSE_MS = 120;
const MAX_ROWS = 6;
const PROMPTS = {
  search: "Ask in words, by name, or paste an error",
  grep: "A regular expression (RE2)",
  symbol: "A name, such as run or Server.run",
  refs: "A name, FILE:LINE, or the path of a file",
  files: "Part of a file's path",
};

const fields = $("form").elements;
export const query = fields.q;
let [pause, choices] = [0, { repos: [], languages: [], kinds: [] }];

/** Sends what has been typed, without waiting for a pause. */
export function submit(changes = {}, options = {}) {
  go({ q: query.value, glob: fields.glob.value, ...changes }, options);
}

export function show(state) {
  clearTimeout(pause);
  for (const name of ["q", "glob", "mode", "rank", "rel"]) {
    if (fields[name].value !== state[name]) fields[name].value = state[name];
  }
  for (const name of ["case", "word", "fixed"]) fields[name].checked = Boolean(state[name]);
  for (const node of $("form").querySelectorAll("[data-mode]")) node.hidden = node.dataset.mode !== state.mode;
  query.placeholder = PROMPTS[state.mode];
  fitQuery();
  fill($("folder"), `in ${state.in}/ ×`).hidden = !state.in;
  offer(choices);
}

export function offer(offered) {
  const state = current();
  choices = offered;
  list(fields.repo, "All repositories", offered.repos.map(({ repo }) => repo), state.repo);
  list(fields.lang, "Any language", offered.languages, state.lang);
  list(fields.kind, "Any kind", offered.kinds, state.kind);
}

function fitQuery() {
  query.rows = Math.min(query.value.split("\n").length, MAX_ROWS);
}

function list(select, any, names, chosen) {
  const values = [...new Set(["", ...names, chosen])];
  if (JSON.stringify(values) !== JSON.stringify([...select.options].map(({ value }) => value))) {
    fill(select, values.map((value) => Object.assign(el("option", value || any), { value })));
  }
  if (select.value !== chosen) select.value = chosen;
  select.classList.toggle("set", Boolean(chosen));
}

$("form").addEventListener("input", ({ target }) => {
  const { name, type, value, checked } = target;
  if (isTyping(target)) {
    fitQuery();
    clearTimeout(pause);
    pause = setTimeout(() => submit({}, { merge: name }), PAUSE_MS);
  } else if (name === "repo") {
    const { file, from, repo } = current();
    submit({ repo: value, in: "", from: file && (from || repo) });
  } else {
    submit({ [name]: type === "checkbox" ? (checked ? "1" : "") : value });
  }
});
$("form").addEventListener("submit", (event) => event.preventDefault());
$("form").addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (!isTyping(target) || event.isComposing || event.shiftKey || !["Enter", "ArrowDown"].includes(key)) return;
  if (key === "ArrowDown" && target.value.includes("\n", target.selectionEnd)) return; // to the query's next line
  event.preventDefault();
  submit({}, { merge: target.name, focus: key === "Enter" ? "fresh hits" : "hits" });
  endRun();
});
$("folder").addEventListener("click", () => submit({ in: "" }, { focus: "query" }));
