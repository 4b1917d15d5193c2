// Each repository's state, progress, errors and skipped files, and the one-line form of it in the header.

import { call } from "./api.js";
import { $, counted, el, fill, notice, number } from "./dom.js";
import { NO_FILE, link } from "./state.js";

export const OVERVIEW = { ...NO_FILE, q: "" };
const STATES = {
  initializing: ["busy", "Starting"],
  indexing: ["busy", "Indexing"],
  watching: ["good", "Watching"],
  ready: ["good", "Ready"],
  error: ["bad", "Error"],
  closed: ["idle", "Not loaded"],
};

const cards = new Map();
const health = $("health").appendChild(link("a", OVERVIEW, "repos"));
health.title = "Repositories";

const percent = (share) => `${Math.floor(share * 100)}%`;
const indexing = (repo) => STATES[repo.status]?.[0] === "busy";
export const busy = (repo) => indexing(repo) || repo.embedding;

/** `changed` says that the text of a repository has. */
export function show(repos, chosen, changed) {
  for (const [name, card] of cards) {
    if (!repos.some(({ repo }) => repo === name)) {
      card.node.remove();
      cards.delete(name);
    }
  }
  for (const repo of repos) {
    if (!cards.has(repo.repo)) cards.set(repo.repo, card(repo.repo));
    cards.get(repo.repo).update(repo, changed);
  }
  const mine = repos.filter(({ repo }) => !chosen || repo === chosen);
  const [building, embedding] = [mine.find(indexing), mine.find(busy)];
  if (mine.some(({ error }) => error) || (chosen && !mine.length)) say("bad", "Needs attention");
  else if (building) say("busy", `Indexing ${percent(building.indexing_progress)}`);
  else if (embedding) say("busy", `Vectors ${percent(embedding.vector_coverage)}`);
  else say(mine.length ? "good" : "idle", counted(repos.length, "repository", "repositories"));
}

export function say(tone, text) {
  health.className = `state ${tone}`;
  if (health.textContent !== text) fill(health, text);
}

// The link and the list of skipped files outlive each update, and so keep the focus and their place.
function card(name) {
  const [state, body, skipped] = [el("span"), el("div"), skippedFiles(name)];
  const title = link("a", { repo: name, in: "" }, "tree", name);
  const node = $("repos").appendChild(el("article.card.repo", el("h3", title, state), body, skipped.node));
  let last = "";
  const update = (repo, changed) => {
    if (last === (last = JSON.stringify(repo)) && !changed) return;
    const [tone, label] = STATES[repo.status] ?? ["idle", repo.status];
    fill(state, label).className = `state ${tone}`;
    fill(body, details(repo));
    skipped.update(repo);
  };
  return { node, update };
}

function details(repo) {
  const error = repo.error && notice("error", repo.error);
  const root = el("p.quiet.root", repo.root, repo.commit && ` at ${repo.commit.slice(0, 10)}`);
  if (repo.total_files === undefined) return [root, error];
  const facts = [
    counted(repo.total_files, "file"),
    counted(repo.indexed_chunks, "chunk"),
    repo.last_indexed && `indexed ${new Date(repo.last_indexed).toLocaleString()}`,
    repo.tokens_sent && `${counted(repo.tokens_sent, "token")} sent`,
    !repo.model && "no embedding model",
  ];
  return [
    root,
    el("p", facts.filter(Boolean).join(" · ")),
    meter("Text", repo.indexing_progress),
    repo.download_progress !== undefined && meter("Model", repo.download_progress),
    repo.model && meter("Vectors", repo.vector_coverage),
    error,
    ...repo.notes.map((note) => notice("note", note)),
  ];
}

function meter(label, share) {
  const bar = Object.assign(el("progress"), { value: share });
  return el("label.meter", el("span", label), bar, el("span", percent(share)));
}

function skippedFiles(name) {
  const [summary, rows, problem, more] = [el("summary"), el("tbody"), el("div"), el("button")];
  const node = el("details", summary, el("table", rows), problem, more);
  let turn = 0;
  const load = async (offset) => {
    const mine = ++turn;
    try {
      const { files, total } = await call("skipped", { repos: [name], offset });
      if (mine !== turn) return;
      if (!offset) fill(rows);
      rows.append(...files.map(({ path, reason }) => el("tr", el("td.path", path), el("td.quiet", reason))));
      const rest = total - rows.children.length;
      fill(more, `Show more (${number(rest)} left)`).hidden = rest <= 0;
      fill(problem);
    } catch (error) {
      fill(problem, notice("error", error.message));
    }
  };
  more.hidden = true;
  more.addEventListener("click", () => load(rows.children.length));
  node.addEventListener("toggle", () => node.open && load(0));
  const update = ({ skipped_files: total = 0 }) => {
    if (node.open) load(0);
    fill(summary, counted(total, "skipped file"));
    node.hidden = !total;
  };
  return { node, update };
}
