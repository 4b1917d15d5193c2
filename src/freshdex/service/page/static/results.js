// The list of hits. It grows a page at a time, so a query with thousands costs no more than one with a hundred.

import { Latest } from "./api.js";
import { $, counted, el, fill, notice, number, walkable } from "./dom.js";
import { NO_FILE, SEARCH, link } from "./state.js";
import { grammarOf, guessOpen, paint, scan } from "./syntax.js";

const RETRY_MS = 1000;
const NOUNS = { grep: "matching line", symbol: "definition", refs: "use" };

const line = new Latest();
let shown = { key: "" };
let retry = 0;

export const hasQuery = (state) => Boolean(state.mode === "grep" ? state.q : state.q.trim());

export function question(state) {
  return {
    operation: state.mode,
    text: state.q,
    repos: state.repo ? [state.repo] : [],
    path: state.in,
    filters: {
      languages: state.lang ? [state.lang] : [],
      kinds: state.kind ? [state.kind] : [],
      globs: state.glob.match(/(?:\\.|\S)+/g) ?? [], // a backslash keeps a space in its glob
    },
    mode: state.rank || "auto",
    ignore_case: !state.case,
    word: Boolean(state.word),
    fixed: Boolean(state.fixed),
  };
}

export function placeOf(hit, repo) {
  const lines = hit.end_line > hit.start_line ? `${hit.start_line}-${hit.end_line}` : `${hit.start_line}`;
  return { from: hit.repo === repo ? "" : hit.repo, file: hit.path, line: lines };
}

/** Shows the state's hits. They are asked for only if the question has changed, or `again` is set. */
export function show(state, again) {
  const key = JSON.stringify(SEARCH.map((name) => state[name]));
  if (key === shown.key && !again) return shown.loading;
  shown = { key, state, count: 0 };
  clearTimeout(retry);
  if (hasQuery(state)) return (shown.loading = load());
  line.cancel();
  for (const id of ["summary", "hits"]) fill($(id));
  $("more").hidden = true;
}

export function focus() {
  const hit = $("hits").querySelector("a[tabindex='0']");
  hit?.focus();
  return Boolean(hit);
}

async function load() {
  const { state, count } = shown;
  $("results").ariaBusy = "true";
  const outcome = await line.call("ask", { ...question(state), offset: count });
  if (!outcome) return;
  const { data, error } = outcome;
  if (!count) {
    fill($("hits"));
    $("results").scrollTop = 0;
  }
  if (data) {
    // The list is one answer: it is as fresh as its oldest page, and as good as its first.
    shown.first ??= data;
    shown.first.fresh &&= data.fresh;
    Object.assign(data, { fresh: shown.first.fresh, weak: shown.first.weak });
    append(data.results);
  }
  fill($("summary"), data ? summary(data, state) : notice("error", error.message));
  $("more").hidden = !data?.more;
  $("results").ariaBusy = "false";
  nearEnd.unobserve($("more"));
  nearEnd.observe($("more"));
  if (data ? !data.fresh : ["offline", "service"].includes(error.code)) retryLater();
}

// Hits are not replaced under somebody who has begun to go through them.
function retryLater() {
  clearTimeout(retry);
  retry = setTimeout(() => {
    const reading = $("results").scrollTop || $("hits").contains(document.activeElement);
    if (reading || document.hidden) retryLater();
    else show(shown.state, true);
  }, RETRY_MS);
}

async function more() {
  if (!$("more").hidden && !line.waiting) await load();
}

function summary(data, state) {
  const ranked = state.mode === "search";
  let found = ranked ? `Best ${counted(shown.count, "hit")}` : counted(data.total, NOUNS[state.mode]);
  if (!ranked && data.more) found += `, ${number(shown.count)} shown`;
  if (!shown.count) found = data.fresh ? "Nothing found" : "Nothing found so far";
  const commits = Object.entries(data.commits ?? {}).map(([repo, commit]) => `${repo} at ${commit.slice(0, 10)}`);
  const facts = [`${number(Math.ceil(data.took_ms))} ms`, ...commits.slice(0, 3)].join(" · ");
  const near = (data.suggestions ?? []).map((name) => link("a.chip", { ...NO_FILE, q: name }, "query", name));
  return [
    el("p.count", el("strong", found), el("span.quiet", facts), data.fresh && !data.commits && el("span.fresh", "up to date")),
    !data.fresh && notice("warning", "The latest changes may be missing from this answer.", "May be stale."),
    data.weak && shown.count > 0 && notice("warning", "Nothing here fits the query well. Try other words.", "Weak matches."),
    near.length > 0 && el("p.near", "Did you mean ", near),
    ...data.notes.map((note) => notice("note", note)),
  ];
}

function append(hits) {
  const { state } = shown;
  const byLine = state.mode === "grep" || state.mode === "refs";
  for (const hit of hits) {
    const file = JSON.stringify([hit.repo, hit.path]);
    if (!byLine || file !== shown.file) {
      shown.card = $("hits").appendChild(el("article.card", byLine && heading(hit, state)));
      shown.file = file;
    }
    const about = el("span.about", hit.symbol && el("span.symbol", hit.symbol), hit.kind && el("span.tag", hit.kind));
    const doc = hit.docstring && el("p.doc", hit.docstring.split("\n\n")[0].replaceAll("\n", " ").slice(0, 300));
    const body = byLine ? [excerpt(hit), about] : [heading(hit, state, about), excerpt(hit), doc];
    const node = link(byLine ? "a.hit.one-line" : "a.hit", placeOf(hit, state.repo), "code", body);
    node.tabIndex = shown.count++ ? -1 : 0;
    shown.card.append(node);
  }
}

function heading(hit, state, about) {
  const cut = hit.path.lastIndexOf("/") + 1;
  const path = el("span.path", el("span.quiet", hit.path.slice(0, cut)), hit.path.slice(cut));
  return el("h3", !state.repo && el("span.tag", hit.repo), path, about);
}

function excerpt(hit) {
  const grammar = grammarOf(hit.language);
  let open = guessOpen(grammar, [...hit.above, ...hit.lines.map((pieces) => pieces.join(""))]);
  for (const text of hit.above) open = scan(grammar, text, open);
  const indents = hit.lines.filter((pieces) => pieces.join("").trim()).map(([first]) => first.search(/\S|$/));
  const indent = indents.length ? Math.min(...indents) : 0;
  const rows = hit.lines.map(([first, ...rest], at) => {
    const [code, next] = paint(grammar, [first.slice(indent), ...rest], open);
    open = next;
    return el("div.row", el("span.line", `${hit.first_line + at}`), code);
  });
  return el("div.excerpt", rows);
}

const nearEnd = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && more(), { root: $("results") });
$("more").addEventListener("click", more);
walkable($("hits"), (direction) => (direction < 0 ? $("form").elements.q.focus() : more()));
