// The chosen repository's folders and files.

import { Latest } from "./api.js";
import { $, counted, el, fill, notice, number, walkable } from "./dom.js";
import { link } from "./state.js";

const line = new Latest();
let [shown, opened] = [{ key: "" }, new Set()];

export const place = () => ({ opened: [...opened], top: $("home").scrollTop });
export const failed = () => Boolean(shown.failed);

/** Shows the state's repository, with the folders open that lead to its file. */
export async function show(state, restored) {
  const key = JSON.stringify([state.repo, state.in, state.file]);
  $("browse").hidden = !state.repo;
  if (key === shown.key && !restored) return;
  if (state.repo !== shown.state?.repo) {
    opened = new Set();
    fill($("tree"));
  }
  if (restored) opened = new Set(restored.opened);
  for (const path of [`${state.in}/`, state.file]) {
    const names = path.split("/").slice(0, -1);
    names.forEach((_, at) => opened.add(names.slice(0, at + 1).join("/")));
  }
  shown = { key, state };
  await refresh();
  if (restored) $("home").scrollTop = restored.top;
}

export async function refresh() {
  if (!shown.state?.repo) return line.cancel();
  const outcome = await line.call("tree", { repos: [shown.state.repo], opened: [...opened] });
  if (!outcome) return;
  const { data, error } = outcome;
  const focused = $("tree").contains(document.activeElement) && document.activeElement.path;
  shown.failed = Boolean(error);
  fill($("tree"), error ? notice("error", error.message) : rows(data.folders, "", 0));
  const links = [...$("tree").querySelectorAll("a")];
  const stop = links.find(({ path }) => path === (focused || shown.state.file)) ?? links[0];
  stop?.setAttribute("tabindex", 0);
  if (focused) stop?.focus({ preventScroll: true });
}

function rows(folders, folder, depth) {
  const { entries = [], more = 0 } = Object.hasOwn(folders, folder) ? folders[folder] : {};
  const listed = entries.flatMap((entry) => {
    const path = folder ? `${folder}/${entry.name}` : entry.name;
    const node = entry.files ? folderRow(entry, path) : fileRow(entry, path);
    Object.assign(node, { path, tabIndex: -1 }).style.setProperty("--depth", depth);
    return entry.files && opened.has(path) ? [node, ...rows(folders, path, depth + 1)] : [node];
  });
  return more ? [...listed, el("p.quiet", `${number(more)} more. Press p to go to a file.`)] : listed;
}

function folderRow({ name, files }, path) {
  const node = el("a.folder", el("span", name), el("span.quiet", counted(files, "file")));
  Object.assign(node, { href: "#", role: "button", ariaExpanded: `${opened.has(path)}` });
  node.addEventListener("click", (event) => {
    event.preventDefault();
    if (!opened.delete(path)) opened.add(path);
    refresh();
  });
  return node;
}

function fileRow({ name, skipped }, path) {
  const label = [el("span", name), skipped && el("span.quiet", `skipped: ${skipped.split(":")[0]}`)];
  const node = link("a", { from: "", file: path, line: "" }, "code", label);
  if (path === shown.state.file) node.ariaCurrent = "true";
  return node;
}

walkable($("tree"), (direction) => direction < 0 && $("form").elements.q.focus());
