// Syntax colours from a small lexer: comments, strings, numbers, keywords and names. It takes a line at a time, and
// all it carries to the next is the delimiter that would close an open comment or string.

import { el } from "./dom.js";

const COMMON = "if else for while return break continue true false";
const C = `${COMMON} do switch case default goto const static extern struct union enum typedef sizeof void int char
  long short float double unsigned signed bool inline volatile NULL`;
const OBJECTS = `${COMMON} do switch case default class interface enum extends implements import package new this super
  try catch finally throw public private protected static final abstract override null void`;
const SCRIPT = `${OBJECTS} function const let var async await yield of in instanceof typeof delete export from as
  undefined type readonly declare namespace keyof`;

const SLASHES = { line: "//", blocks: { "/*": "*/" } };
const TRIPLE = { line: "//", blocks: { "/*": "*/", '"""': '"""' }, chars: true };
const HASH = { line: "#" };
const MARKUP = { blocks: { "<!--": "-->" }, chars: true };

// `chars`: a single quote opens a character, or else is part of a name, a label or prose.
const LANGUAGES = {
  "python starlark": {
    ...HASH,
    blocks: { '"""': '"""', "'''": "'''" },
    words: `if elif else for while return break continue def class import from as with try except finally raise pass
      lambda yield async await in is not and or del global nonlocal assert None True False self`,
  },
  "javascript typescript tsx vue svelte": { line: "//", blocks: { "/*": "*/", "`": "`" }, words: SCRIPT },
  go: {
    line: "//",
    blocks: { "/*": "*/", "`": "`" },
    words: `${COMMON} func package import var const type struct interface map chan go defer select switch case default
      range nil`,
  },
  rust: {
    ...SLASHES,
    chars: true,
    words: `${COMMON} fn let mut pub use mod crate impl trait struct enum type const static match loop in as ref move
      where dyn async await unsafe extern self Self super`,
  },
  c: { ...SLASHES, chars: true, words: `${C} include define ifdef ifndef endif` },
  "cpp objc": {
    ...SLASHES,
    chars: true,
    words: `${C} ${OBJECTS} include define namespace using template typename virtual auto constexpr nullptr delete`,
  },
  "java csharp": {
    ...TRIPLE,
    words: `${OBJECTS} int long boolean bool var record struct throws instanceof using namespace async await foreach in
      readonly internal`,
  },
  "kotlin scala": { ...TRIPLE, words: `${OBJECTS} fun def val var object trait when match is in with sealed suspend` },
  swift: { ...TRIPLE, words: `${OBJECTS} func let var struct protocol extension guard in init self nil async await` },
  "php dart groovy": { ...SLASHES, words: `${OBJECTS} function fn def var const use namespace trait foreach as echo` },
  zig: {
    line: "//",
    chars: true,
    words: `${COMMON} fn pub const var struct enum union error try catch defer errdefer switch comptime test null`,
  },
  "ruby elixir julia": {
    ...HASH,
    blocks: { '"""': '"""' },
    words: `${COMMON} def defp defmodule defmacro class module function fn do end elsif unless case when then begin
      rescue ensure yield require import alias use nil self and or not`,
  },
  lua: {
    line: "--",
    blocks: { "--[[": "]]" },
    words: `${COMMON} function local end then elseif do repeat until in and or not nil`,
  },
  haskell: {
    line: "--",
    blocks: { "{-": "-}" },
    chars: true,
    words: "module import qualified where let in do case of if then else data type newtype class instance deriving",
  },
  "bash perl r powershell tcl": {
    ...HASH,
    words: `${COMMON} then elif fi do done case esac in function local export sub my use`,
  },
  sql: { line: "--", blocks: { "/*": "*/" } },
  "css protobuf": { blocks: { "/*": "*/" } },
  json: { line: "//", words: "true false null" },
  "yaml toml ini make cmake dockerfile hcl nix graphql": { ...HASH, chars: true, words: "true false null" },
  "html xml": MARKUP,
};

const quoted = (text) => text.replace(/[^\w]/g, "\\$&");
const DOUBLE = String.raw`"(?:\\.|[^"\\])*"?`;
const SINGLE = String.raw`'(?:\\.|[^'\\])*'?`;
const CHARACTER = String.raw`'(?:\\[^']{1,9}|\\'|[^'\\])'`;
const WORDS = /(\d[\w]*(?:\.\d\w*)?)|[\p{L}_][\p{L}\p{M}\p{N}_]*/gu;
const PROSE = { opener: null, words: new Set() };

const GRAMMARS = new Map(
  Object.entries(LANGUAGES).flatMap(([names, { line, blocks = {}, chars, words = "" }]) => {
    const comment = line === "#" ? String.raw`(?<![^\s;)])#.*` : line && `${quoted(line)}.*`;
    const forms = [...Object.keys(blocks).map(quoted), comment, DOUBLE, chars ? CHARACTER : SINGLE];
    const opener = new RegExp(forms.filter(Boolean).join("|"), "gs");
    const grammar = { opener, blocks: new Map(Object.entries(blocks)), words: new Set(words.split(/\s+/)) };
    return names.split(" ").map((name) => [name, grammar]);
  }),
);

export const grammarOf = (language) => GRAMMARS.get(language) ?? PROSE;

const kindOf = (delimiter) => (/^["'`]/.test(delimiter) ? "string" : "comment");

/** Tells `found` of each comment and string in a line, and returns what is still open at its end. */
export function scan(grammar, line, open, found = () => {}) {
  for (let start = 0, at = 0; grammar.opener; ) {
    if (open) {
      const close = line.indexOf(open, at);
      at = close < 0 ? line.length : close + open.length;
      found(start, at, kindOf(open));
      if (close < 0) return open;
    }
    grammar.opener.lastIndex = at;
    const match = grammar.opener.exec(line);
    if (!match) break;
    [start, at, open] = [match.index, grammar.opener.lastIndex, grammar.blocks.get(match[0])];
    if (!open) found(start, at, kindOf(match[0]));
  }
  return "";
}

/** What is open where an excerpt begins, judged by whether its first delimiter looks like an end. */
export function guessOpen(grammar, lines) {
  const text = lines.join("\n");
  for (const [opener, closer] of grammar.blocks ?? []) {
    const close = text.indexOf(closer);
    if (opener !== closer) {
      const shown = close >= 0 ? /^\s*$/.test(text[close - 1] ?? "") : closer === "*/" && /^\s+\* /.test(text);
      if (shown && !text.slice(0, close < 0 ? 0 : close).includes(opener)) return closer;
    } else if (closer.length === 3 && close > 0) {
      const endsLine = (text[close + 3] ?? "\n") === "\n";
      if (endsLine && /[^\s:=(,]$/.test(text.slice(0, close).trimEnd().replace(/\b[a-z]{1,2}$/, ""))) return closer;
    }
  }
  return "";
}

function tokens(grammar, line, open) {
  const list = [];
  let done = 0;
  const words = (end) => {
    for (const match of line.slice(done, end).matchAll(WORDS)) {
      const [start, stop] = [done + match.index, done + match.index + match[0].length];
      if (!grammar.opener) list.push([start, stop, match[1] ? "" : "name"]);
      else if (match[1]) list.push([start, stop, "number"]);
      else if (grammar.words.has(match[0]) && line[start - 1] !== ".") list.push([start, stop, "keyword"]);
      else if (/^\p{Lu}.*\p{Ll}/u.test(match[0])) list.push([start, stop, "name.type"]);
      else list.push([start, stop, line[stop] === "(" ? "name.call" : "name"]);
    }
  };
  const next = scan(grammar, line, open, (start, end, kind) => {
    words(start);
    list.push([start, end, kind]);
    done = end;
  });
  words(line.length);
  return [list, next];
}

/** A line in colour, and what is open after it. Every second one of `pieces` is highlighted. */
export function paint(grammar, pieces, open) {
  const line = pieces.join("");
  const [list, next] = tokens(grammar, line, open);
  let [piece, edge, at] = [0, pieces[0].length, 0];
  const upTo = (end) => {
    const nodes = [];
    while (at < end) {
      while (edge <= at) edge += pieces[++piece].length;
      const text = line.slice(at, (at = Math.min(end, edge)));
      nodes.push(piece % 2 ? el("mark", text) : text);
    }
    return nodes;
  };
  const nodes = list.flatMap(([start, end, kind]) => [...upTo(start), el(kind ? `span.${kind}` : "span", upTo(end))]);
  return [el("code", nodes, upTo(line.length)), next];
}
