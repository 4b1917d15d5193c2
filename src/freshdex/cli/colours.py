"""Answers on a colour terminal."""

import re
from collections.abc import Callable

from freshdex.api.query import Query
from freshdex.cli.output import ShellView

# The terminal's own palette, which suits both light and dark backgrounds.
_COLOURS = {"path": "35", "number": "32", "symbol": "1", "remark": "2", "match": "1;31"}


class ColourView(ShellView):
    def __init__(self, query: Query, *, remote: bool) -> None:
        super().__init__(remote=remote)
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
        painted, at = [], 0
        for span in text.spans:
            if isinstance(span.style, Style):
                pieces = source[span.start : span.end].split("\n")
                painted.append(source[at : span.start])
                painted.append("\n".join(span.style.render(p, color_system=ColorSystem.STANDARD) for p in pieces))
                at = span.end
        return "".join([*painted, source[at:]]).split("\n")


def _paint(role: str, text: str) -> str:
    return f"\x1b[{_COLOURS[role]}m{text}\x1b[0m" if text else ""


def _marker(query: Query) -> Callable[[str], str]:
    """Paints what the query matches in a line. With RE2, as a backtracking engine may never finish."""
    if query.operation not in ("grep", "refs"):
        return str
    import re2

    name = re.split(r"\.|::", query.text)[-1] if query.operation == "refs" else query.text
    options = re2.Options()
    options.log_errors, options.case_sensitive = False, not query.ignore_case
    try:
        pattern = re2.escape(name) if query.fixed or query.operation == "refs" else name
        compiled = re2.compile(rf"\b(?:{pattern})\b" if query.word or query.operation == "refs" else pattern, options)
    except (re2.error, UnicodeError):
        return str
    return lambda line: str(compiled.sub(lambda found: _paint("match", found.group()), line))
