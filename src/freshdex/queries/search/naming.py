"""What a hit is called. A chunk may hold several definitions, and goes by the one in which the match lies."""

from collections import Counter
from collections.abc import Sequence

from freshdex.core.lines import is_preamble
from freshdex.core.records import FUNCTION_KINDS, TYPE_KINDS, Symbol
from freshdex.core.terms import terms
from freshdex.queries.search.candidates import Candidate
from freshdex.queries.search.intent import Intent
from freshdex.queries.source import enclosing


def label(candidate: Candidate, lines: list[str], intent: Intent) -> str:
    """`lines` are the chunk's."""
    chunk = candidate.chunk
    defined = f"{chunk.types} {chunk.names}".split()
    wanted = intent.names.keys() & defined
    is_one_function = len(defined) == 1 and len(chunk.functions.split()) == 2 and chunk.symbol.endswith(defined[0])
    if not defined or is_one_function or not wanted.isdisjoint(chunk.symbol.split(".")):
        return chunk.symbol

    symbols = candidate.source.facts(chunk.file).symbols
    inside = [symbol for symbol in symbols if chunk.start_line <= symbol.start_line <= chunk.end_line]
    if not candidate.line and (named := next((symbol for symbol in inside if symbol.name in wanted), None)):
        return named.qualified

    owners = _owners(symbols, lines, chunk.start_line)
    if candidate.line:
        return owners[candidate.line - chunk.start_line]
    return _best_match(owners, lines, intent) or chunk.symbol


def _owners(symbols: Sequence[Symbol], lines: list[str], first_line: int) -> list[str]:
    """The name of the definition that each line is in, or that it introduces. Empty for none."""
    last_line = first_line + len(lines) - 1
    symbols = [symbol for symbol in symbols if symbol.start_line <= last_line and symbol.end_line >= first_line]
    # A field or a local constant is too small a thing to name a hit for.
    units = [
        symbol
        for symbol in symbols
        if symbol.kind in FUNCTION_KINDS | TYPE_KINDS or not symbol.scope or symbol.kind == "section"
    ]
    owners = list(enclosing(units, range(first_line, first_line + len(lines))))
    for index in reversed(range(len(lines) - 1)):
        below = owners[index + 1]
        is_above = below and below.kind != "section" and below.start_line > first_line + index
        if is_above and is_preamble(lines[index]):
            owners[index] = below
    return [owner.qualified if owner else "" for owner in owners]


def _best_match(owners: list[str], lines: list[str], intent: Intent) -> str:
    """The definition whose own lines have the most of the query. Empty if none has any."""
    texts: dict[str, list[str]] = {}
    for owner, line in zip(owners, lines, strict=True):
        if owner:
            texts.setdefault(owner, []).append(line)
    if len(texts) < 2:
        return next(iter(texts), "")

    scores = {
        owner: score(terms(" ".join(own_lines)), intent) + score(terms(owner.rpartition(".")[2]), intent) / 2
        for owner, own_lines in texts.items()
    }
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] else ""


def score(text_terms: str, intent: Intent) -> float:
    """Each word of the query counts once, through its best near word, and a little more if that is repeated."""
    counts = Counter(text_terms.split())
    words = intent.near.values() or [{term: weight} for term, weight in intent.weights.items()]
    total = 0.0
    for word in words:
        total += max((word[term] * counts[term] / (counts[term] + 0.3) for term in word.keys() & counts), default=0)
    return total + sum(hint[term] / 2 for hint in intent.hints for term in hint.keys() & counts)
