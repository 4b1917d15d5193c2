"""The sections of a document."""

from freshdex.core.records import Symbol
from freshdex.languages import base

MAX_TITLE = 200

# Anchors, images, links and backticks. A link's text is kept.
_MARKUP = base.regex(r"\{ ?#[^{}]*\}$|<a [^<>]*>|</a>|!\[[^\[\]]*\]\([^()]*\)|\[([^\[\]]*)\]\([^()]*\)|`")


def sections(source: bytes, find_headings: base.HeadingFinder) -> list[Symbol]:
    """One symbol for each heading. It runs to the next of the same or a higher level."""
    lines = [line.rstrip() for line in source.decode(errors="replace").rstrip().split("\n")]
    symbols: list[Symbol] = []
    parents: list[tuple[int, int]] = []  # level, and index in symbols
    for first_line, level, written in find_headings(lines):
        while parents and parents[-1][0] >= level:
            _, index = parents.pop()
            symbols[index] = symbols[index]._replace(end_line=first_line)

        scope, title = symbols[parents[-1][1]].qualified if parents else "", _plain_title(written)
        parents.append((level, len(symbols)))
        symbols.append(Symbol(title, scope, "section", first_line + 1, len(lines), title, ""))
    return symbols


def _plain_title(written: str) -> str:
    text = written[: 4 * MAX_TITLE]
    return " ".join(_MARKUP.sub(r"\1", text).split() or text.split())[:MAX_TITLE]
