"""Answers on a colour terminal."""

import re
from collections.abc import Callable
from typing import Any

from freshdex.api.operations import Grep, References
from freshdex.api.query import Query
from freshdex.commands.queries import ShellView
from freshdex.core.errors import FreshdexError

# The terminal's own palette, which suits both light and dark backgrounds.
_COLOURS = {"path": "35", "number": "32", "symbol": "1", "remark": "2", "match": "1;31"}
# For the requests whose answers are matching lines: the grep that finds what to paint in them.
_AS_GREP: dict[type, Callable[[Any], Grep]] = {
    Grep: lambda request: request,
    References: lambda request: Grep(re.split(r"\.|::", request.name)[-1], fixed=True, word=True),
}


class ColourView(ShellView):
    budget_factor = 3  # colour codes take room too

    def __init__(self, query: Query, folder: str | None, *, remote: bool) -> None:
        super().__init__(folder, is_terminal=True, remote=remote)
        self._mark = _marker(query)

    def paint(self, role: str, text: str) -> str:
        return self._mark(text) if role == "match" else _paint(role, text)

    def code(self, lines: list[str], language: str) -> list[str]:
        from rich.color import ColorSystem
        from rich.style import Style
        from rich.syntax import Syntax

        source = "\n".join(lines)
        text = Syntax("", language, theme="ansi_dark", tab_size=0).highlight(source)
        if text.plain.rstrip("\n") != source.rstrip("\n"):
            return lines
        painted, position = [], 0
        for span in text.spans:
            if isinstance(span.style, Style):
                pieces = source[span.start : span.end].split("\n")
                painted.append(source[position : span.start])
                painted.append(
                    "\n".join(span.style.render(piece, color_system=ColorSystem.STANDARD) for piece in pieces)
                )
                position = span.end
        return "".join([*painted, source[position:]]).split("\n")


def _paint(role: str, text: str) -> str:
    return f"\x1b[{_COLOURS[role]}m{text}\x1b[0m" if text else ""


def _marker(query: Query) -> Callable[[str], str]:
    """Paints what the query matches in a line. With RE2, as a backtracking engine may never finish."""
    if not (as_grep := _AS_GREP.get(type(query.request))) or getattr(query.request, "structural", False):
        return str
    from freshdex.queries.pattern import pattern_of

    try:
        pattern = pattern_of(Query(as_grep(query.request)))
    except FreshdexError:  # the hits stand, without highlights
        return str

    def mark(line: str) -> str:
        painted, position = "", 0
        for start, end in pattern.spans(line):
            painted += line[position:start] + _paint("match", line[start:end])
            position = end
        return painted + line[position:]

    return mark
