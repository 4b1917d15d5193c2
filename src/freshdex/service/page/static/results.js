// The list of hits. It grows a page at a time, so a query with thousands costs no more than one with a hundred.

import { Latest } from "./api.js";
import { $, counted, el, fill, notice, number, walkable } from "./dom.js";
import { paint } from "./paint.js";
import { NO_FILE, SEARCH, endRun, link } from "./state.js";

const NOUNS = { grep: "matching line", symbol: "definition", refs: "use", files: "file" };
const RELATIONS = { callers: "call", callees: "call", impls: "implementation" };
// Globs are kept apart by spaces or commas, but not by one after a backslash, nor by a comma in braces.
const GLOB = /(?:\\.|\{[^{}\s]*\}|[^\s,])+/g;

const line = new Latest();
let shown = { key: "" };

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
      globs: state.glob.match(GLOB) ?? [],
    },
    mode: state.rank || "auto",
    relation: state.rel || "refs",
    ignore_case: !state.case,
    word: Boolean(state.word),
    fixed: Boolean(state.fixed),
  };
}

export function placeOf(hit, repo) {
  const lines = hit.end_line > hit.start_line ? `${hit.start_line}-${hit.end_line}` : `${hit.start_line}`;
  return { from: hit.repo === repo ? "" : hit.repo, file: hit.path, line: lines };
}

const links = () => [...$("hits").querySelectorAll("a")];

export function place() {
  const at = links().findIndex((hit) => hit.tabIndex === 0);
  return { count: shown.count, top: $("results").scrollTop, at, focused: $("hits").contains(document.activeElement) };
}

/** Whether asking again may give more, though nothing has changed. */
export const unfinished = () => shown.unfinished && !line.waiting;

/** Shows the state's hits, at a place if one is `restored`. They are asked for only if need be, or `again` is set. */
export function show(state, again, restored) {
  const key = JSON.stringify(SEARCH.map((name) => state[name]));
  if (key === shown.key && !again) {
    if (restored) moveTo(restored);
    return shown.loading;
  }
  shown = { key, state, count: 0 };
  if (hasQuery(state)) return (shown.loading = reload(restored ?? { count: 0, top: 0, at: 0 }));
  line.cancel();
  for (const id of ["summary", "hits", "more-problem"]) fill($(id));
  $("more").hidden = true;
}

/** Asks again for as many hits as are shown, and keeps the reader's place. */
export async function refresh() {
  if (!shown.state || !hasQuery(shown.state)) return;
  if (line.waiting) shown.outdated = true;
  else await (shown.failedMore ? more() : reload());
}

export function focus() {
  const target = $("hits").querySelector("a[tabindex='0']") ?? $("summary").querySelector(".near a");
  target?.focus();
  return Boolean(target);
}

async function ask(fields, quietly) {
  $("results").ariaBusy = `${!quietly}`;
  const outcome = await line.call("ask", { ...question(shown.state), ...fields });
  if (outcome) $("results").ariaBusy = "false";
  return outcome;
}

/** Replaces the whole list with one answer. With no place to go to, the reader stays where they are. */
async function reload(target, extra = 0) {
  const outcome = await ask({ at_least: (target ?? shown).count + extra }, !target);
  if (!outcome) return;
  const { data, error } = outcome;
  const drawn = JSON.stringify(data?.results);
  if (target || drawn !== shown.drawn) {
    const kept = target ?? place();
    Object.assign(shown, { count: 0, file: null, drawn });
    fill($("hits"));
    append(data?.results ?? []);
    settle(data, error);
    moveTo(kept);
  } else settle(data, error);
}

async function more() {
  if ($("more").hidden || line.waiting) return;
  const [first, wasOnButton] = [shown.count, document.activeElement === $("more")];
  const outcome = await ask({ offset: first }, true);
  if (!outcome) return;
  const { data, error } = outcome;
  shown.failedMore = shown.unfinished = Boolean(error);
  fill($("more-problem"), error && notice("error", error.message, "There are more hits."));
  if (error) return;

  if (data.version && data.version === shown.first.version) {
    append(data.results);
    shown.drawn = null;
    settle({ ...data, fresh: shown.first.fresh && data.fresh, weak: shown.first.weak });
  } else {
    await reload(undefined, data.results.length); // pages of two versions would repeat or lose lines
  }
  if (wasOnButton) links()[first]?.focus();
}

function settle(data, error) {
  const unfinished = data ? !data.fresh || shown.outdated : !["bad_pattern", "bad_request"].includes(error.code);
  Object.assign(shown, { first: data, unfinished, outdated: false, failedMore: false });
  const near = $("summary").contains(document.activeElement);
  fill($("summary"), data ? summary(data, shown.state) : notice("error", error.message));
  if (near) focus();
  fill($("more-problem"));
  $("more").hidden = !data?.more;
  nearEnd.unobserve($("more"));
  nearEnd.observe($("more"));
}

function moveTo({ top, at, focused }) {
  const all = links();
  const stop = all[Math.min(Math.max(at, 0), all.length - 1)];
  for (const hit of all) hit.tabIndex = hit === stop ? 0 : -1;
  if (focused) stop?.focus({ preventScroll: true });
  $("results").scrollTop = top;
}

function summary(data, state) {
  const ranked = state.mode === "search";
  const noun = (state.mode === "refs" && RELATIONS[state.rel]) || NOUNS[state.mode];
  let found = ranked ? `Best ${counted(shown.count, "hit")}` : counted(data.total, noun);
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
    const doubt = hit.reason && Object.assign(el("span.tag.doubt", "possible"), { title: hit.reason });
    const kind = hit.kind && el("span.tag", hit.kind);
    const about = el("span.about", hit.symbol && el("span.symbol", hit.symbol), doubt, kind);
    const doc = hit.docstring && el("p.doc", hit.docstring.split("\n\n")[0].replaceAll("\n", " ").slice(0, 300));
    const body = byLine ? [excerpt(hit), about] : [heading(hit, state, about), excerpt(hit), doc];
    const target = { ...placeOf(hit, state.repo), ...(state.mode === "files" && { line: "" }) };
    const node = link(byLine ? "a.hit.one-line" : "a.hit", target, "code", body);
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
  if (!hit.lines.length) return null;
  const indents = hit.lines.filter((pieces) => pieces.join("").trim()).map(([first]) => first.search(/\S|$/));
  const indent = indents.length ? Math.min(...indents) : 0;
  const rows = hit.lines.map(([first, ...rest], at) => {
    const spans = (hit.colours[at] ?? []).map(([start, end, kind]) => [start - indent, end - indent, kind]);
    const code = paint([first.slice(indent), ...rest], spans);
    return el(rest.length ? "div.row.matched" : "div.row", el("span.line", `${hit.first_line + at}`), code);
  });
  return el("div.excerpt", rows);
}

const nearEnd = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && more(), { root: $("results") });
$("results").addEventListener("wheel", endRun, { passive: true }); // the query was read, so Back returns to it
$("more").addEventListener("click", more);
walkable($("hits"), (direction) => (direction < 0 ? $("form").elements.q.focus() : more()));
