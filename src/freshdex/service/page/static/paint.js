// A line of code as nodes. The service says where its colours are.

import { el } from "./dom.js";

const WORDS = /[\p{L}_][\p{L}\p{M}\p{N}_]*/gu;

/** For a line with no colours: each of its words can be clicked. */
export const words = (line) => [...line.matchAll(WORDS)].map((word) => [word.index, word.index + word[0].length, "name"]);

/** Every second one of `pieces` is highlighted. Each of `spans` is a start, an end and a kind. */
export function paint(pieces, spans) {
  const line = pieces.join("");
  let [piece, edge, at] = [0, pieces[0].length, 0];
  const upTo = (end) => {
    const nodes = [];
    while (at < Math.min(end, line.length)) {
      while (edge <= at) edge += pieces[++piece].length;
      const text = line.slice(at, (at = Math.min(end, edge)));
      nodes.push(piece % 2 ? el("mark", text) : text);
    }
    return nodes;
  };
  const span = ([start, end, kind]) => {
    const before = upTo(start);
    return [...before, Object.assign(el(`span.${kind}`, upTo(end)), { start })];
  };
  return el("code", spans.filter(([start]) => start < line.length).flatMap(span), upTo(line.length));
}
