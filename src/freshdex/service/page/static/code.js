// A file's lines, with a cursor. A small file is drawn whole, so the browser can find and select across it; of a large
// one, only the lines in view.

import { $, counted, el, step } from "./dom.js";
import { paint, words } from "./paint.js";

const ROW = 20; // pixels, as in page.css
const MAX_HEIGHT = 8_000_000; // browsers cannot scroll much further, so a longer file scrolls more than a row a row
const MAX_COLUMNS = 2000;
const WHOLE_LINES = 3000;
const WHOLE_CHARACTERS = 150_000;

const view = $("code");
let file = null;
let [cursor, word, range] = [0, -1, [0, 0]];

export function open(text, colours) {
  const lines = text.replace(/\n$/, "").split("\n");
  const whole = lines.length <= WHOLE_LINES && text.length <= WHOLE_CHARACTERS;
  file = { lines, whole, colours, first: 0, last: 0 };
  $("extent").style.height = `${Math.min(lines.length * ROW, MAX_HEIGHT)}px`;
  view.style.setProperty("--digits", `${lines.length}`.length);
  $("rows").replaceChildren();
  cursor = Math.min(cursor, lines.length - 1);
  draw();
  return lines.length;
}

export function colour(lines) {
  if (!file || !lines) return;
  const start = picked()?.start;
  Object.assign(file, { colours: lines, first: 0, last: 0 });
  draw();
  word = names().findIndex((name) => name.start === start);
  draw();
}

export const place = () => ({ top: view.scrollTop, left: view.scrollLeft, cursor });

export function moveTo(place) {
  cursor = Math.min(place.cursor, file.lines.length - 1);
  view.scrollTo(place.left, place.top);
  draw();
}

export function clear() {
  file = null;
  $("rows").replaceChildren();
  $("extent").style.height = "0";
}

/** Marks lines `first` to `last`, counted from 1; 0 marks none. Unless told to `stay`, it brings them into view. */
export function select(first, last, stay) {
  [range, word] = [[first, last], -1];
  if (!stay) {
    cursor = Math.min(Math.max(first - 1, 0), file.lines.length - 1);
    const seen = cursor >= topLine() && Math.min(last, cursor + 8) <= topLine() + rowsInView();
    if (!seen) scrollToLine(cursor - Math.min(5, rowsInView() / 4));
  }
  draw();
}

export function setCursor(line) {
  cursor = line - 1;
}

export const cursorLine = () => cursor + 1;
export const picked = () => view.querySelector(".picked");

const names = () => [...view.querySelectorAll(".cursor .name")];

/** Where the picked name is. The service counts characters, and JavaScript their halves. */
export const position = () => ({ line: cursor + 1, column: [...file.lines[cursor].slice(0, picked().start)].length });

export function pick(name) {
  const row = name.closest(".row");
  cursor = Number(row.firstChild.textContent) - 1;
  word = [...row.querySelectorAll(".name")].indexOf(name);
  draw();
}

const rowsInView = () => view.clientHeight / ROW;
const linesPerPixel = () =>
  file.lines.length * ROW > MAX_HEIGHT ? (file.lines.length - rowsInView()) / (MAX_HEIGHT - view.clientHeight) : 1 / ROW;
const topLine = () => view.scrollTop * linesPerPixel();
const scrollToLine = (line) => (view.scrollTop = line / linesPerPixel());
const clipped = (at) => file.lines[at].slice(0, MAX_COLUMNS);

function rows(first, last) {
  return Array.from({ length: Math.max(last - first, 0) }, (_, offset) => {
    const at = first + offset;
    const code = paint([clipped(at)], file.colours?.[at] ?? words(clipped(at)));
    const rest = file.lines[at].length - MAX_COLUMNS;
    return el("div.row", el("span.line", `${at + 1}`), code, rest > 0 && el("em", `${counted(rest, "more character")}`));
  });
}

function draw() {
  if (!file) return;
  const [holder, top, total] = [$("rows"), topLine(), file.lines.length];
  const first = file.whole ? 0 : Math.max(Math.floor(top) - 10, 0);
  const last = file.whole ? total : Math.min(Math.ceil(top + rowsInView()) + 10, total);
  // Rows that stay in view are kept, and with them any text that is selected.
  if (first >= file.last || last <= file.first) {
    holder.replaceChildren(...rows(first, last));
  } else {
    for (let at = file.first; at < first; at++) holder.firstChild.remove();
    for (let at = last; at < file.last; at++) holder.lastChild.remove();
    holder.prepend(...rows(first, file.first));
    holder.append(...rows(Math.min(file.last, last), last));
  }
  Object.assign(file, { first, last });
  holder.style.top = `${file.whole ? 0 : view.scrollTop - (top - first) * ROW}px`;
  [...holder.children].forEach((row, offset) => {
    const at = first + offset;
    row.classList.toggle("chosen", range[0] <= at + 1 && at + 1 <= range[1]);
    row.classList.toggle("cursor", at === cursor);
  });
  picked()?.classList.remove("picked");
  names()[word]?.classList.add("picked");
}

view.addEventListener("keydown", (event) => {
  if (!file || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const screen = Math.floor(rowsInView()) - 1;
  const down = step(event) || { PageDown: screen, PageUp: -screen, End: Infinity, Home: -Infinity }[event.key];
  const across = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
  if (!down && !across) return;
  event.preventDefault();
  // After a scroll, the keys go on from what is in view.
  if (cursor + 1 <= topLine() || cursor >= topLine() + rowsInView()) [cursor, word] = [Math.ceil(topLine()), -1];
  if (down) [cursor, word] = [Math.min(Math.max(cursor + down, 0), file.lines.length - 1), -1];
  if (cursor < topLine()) scrollToLine(cursor);
  else if (cursor + 1 > topLine() + rowsInView()) scrollToLine(cursor + 2 - rowsInView());
  draw();
  if (across) {
    word = Math.min(Math.max(word + across, 0), names().length - 1);
    draw();
    picked()?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
  $("cursor").textContent = picked()?.textContent ?? `${cursor + 1}: ${clipped(cursor)}`;
});
view.addEventListener("scroll", () => file?.whole || draw());
new ResizeObserver(draw).observe(view);
