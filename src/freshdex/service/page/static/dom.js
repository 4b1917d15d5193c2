// Building elements. Strings only ever become text nodes; the page's policy makes the browser refuse any other way.

export const $ = (id) => document.getElementById(id);

// Control characters, those that reorder or hide text, and the stand-ins for a file name's invalid bytes.
const UNSEEN = /[\0-\x08\n-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff\p{Cs}]/gu;

export function visible(text) {
  return text.replace(UNSEEN, (character) => {
    const code = character.charCodeAt(0);
    const byte = code < 0x100 || code >> 8 === 0xdc;
    return byte ? `\\x${(code & 0xff).toString(16).padStart(2, "0")}` : `\\u${code.toString(16).padStart(4, "0")}`;
  });
}

export function fill(node, ...children) {
  const kept = children.flat().filter(Boolean);
  node.replaceChildren(...kept.map((child) => (typeof child === "string" ? visible(child) : child)));
  return node;
}

/** el("span.a.b", "text", child). Children that are false or empty are left out. */
export function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  return fill(node, ...children);
}

/** A message from the service, which sets commands between backticks. */
export function notice(kind, message, title = "") {
  const parts = message.split(/`(freshdex [^`]*)`/).map((part, at) => (at % 2 ? el("code", part) : part));
  return el(`p.notice.${kind}`, title && el("strong", `${title} `), parts);
}

export const isTyping = (target) => target.matches("textarea, input:not([type])");
export const number = (value) => value.toLocaleString("en");
export const counted = (value, noun, plural = `${noun}s`) => `${number(value)} ${value === 1 ? noun : plural}`;

/** +1 or -1 if the key moves down or up a list, else 0. */
export function step(event) {
  if (event.altKey || event.ctrlKey || event.metaKey) return 0;
  return { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1 }[event.key] ?? 0;
}

/** Makes a list of links one stop for Tab, and walks it with the arrows. `leave` is told which end was passed. */
export function walkable(list, leave) {
  list.addEventListener("focusin", ({ target }) => {
    list.querySelector("a[tabindex='0']")?.setAttribute("tabindex", -1);
    target.closest("a")?.setAttribute("tabindex", 0);
  });
  list.addEventListener("keydown", (event) => {
    if (!step(event)) return;
    event.preventDefault();
    const links = [...list.querySelectorAll("a")];
    const next = links[links.indexOf(event.target) + step(event)];
    if (!next) return leave(step(event));
    next.focus({ preventScroll: true });
    next.scrollIntoView({ block: "nearest" });
  });
}
