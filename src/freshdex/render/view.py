"""How one path or one line of a file is shown."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cache

from freshdex.core.results import Hit
from freshdex.core.spelling import real_path

# Whatever a terminal would obey or that ends a line, the marks that reorder text, and bytes that are not UTF-8.
_UNSAFE = "[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def safe(text: str) -> str:
    """One line in which nothing is a command."""
    return text if text.isprintable() else re.sub(_UNSAFE, _escape, text)


def safe_lines(message: str) -> str:
    """`safe`, for a message of several lines."""
    return "\n".join(map(safe, message.split("\n")))


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    if 0xDC80 <= code <= 0xDCFF:
        return f"\\x{code - 0xDC00:02x}"
    return match[0].encode("unicode_escape").decode()


def clip(line: str, width: int, focus: int = 0) -> str:
    """At most `width` characters, around the position `focus`."""
    if len(line) <= width:
        return line
    start = max(0, min(focus - width // 3, len(line) - width))
    return ("…" if start else "") + line[start : start + width] + ("…" if start + width < len(line) else "")


def count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def span(hit: Hit) -> str:
    return f"{hit.start_line}-{hit.end_line}" if hit.end_line > hit.start_line else str(hit.start_line)


def package(hit: Hit) -> str:
    return safe(f"({hit.package} {hit.version})") if hit.package else ""


class View:
    """Plain text for an agent. The command line changes it for a pipe and for a terminal."""

    width = 200  # characters of a line, past which it is clipped
    flat = False  # each matching line carries its path
    offset = "offset={}"  # how the reader gives an offset
    whole = "find_symbol with body=true and name={}"  # and asks for the definition at a place

    def __init__(self, base: str | None, *, remote: bool = False) -> None:
        self._base = real_path(base) if base else None
        self._remote = remote
        self._locate_once = cache(self.locate)

    def path(self, hit: Hit) -> str:
        if hit.package and self._remote:  # it is in no repository
            return self.name(f"{hit.root}/{hit.path}")
        return self._locate_once(hit.repo, hit.root, hit.path)

    def locate(self, repo: str, root: str, path: str) -> str:
        """A path that opens from the base folder. A file on another machine goes by its repository's name."""
        if self._remote:
            return self.name(f"{repo}/{path}")
        full_path = os.path.normpath(os.path.join(root, path))
        if self._base and (_inside(self._base, root) or _inside(root, self._base)):
            full_path = os.path.relpath(full_path, self._base)
        full_path = full_path.replace(os.sep, "/")  # every shell on Windows takes these, and some drop backslashes
        return self.name(f"./{full_path}" if full_path.startswith("-") else full_path)

    def name(self, path: str) -> str:
        return safe(path)

    def paint(self, role: str, text: str) -> str:
        """`role` is path, number, symbol or remark; or match, for a whole line that holds one."""
        return text

    def code(self, lines: list[str], language: str) -> list[str]:
        return lines

    def short(self, text: str) -> str:
        return safe(clip(" ".join(text.split()), self.width))

    def heading(self, hit: Hit) -> str:
        place = self.paint("path", self.path(hit)) + ":" + self.paint("number", span(hit))
        title = " ".join(filter(None, (hit.kind, hit.symbol, f"(cell {hit.cell})" if hit.cell else "", package(hit))))
        return f"{place} {self.paint('symbol', self.short(title))}" if title else place

    def numbered(self, hit: Hit, lines: list[str], indexes: Sequence[int]) -> Iterator[str]:
        """`indexes` are the lines' positions in the hit."""
        digits = len(str(hit.end_line))
        for index, line in zip(indexes, self.code([safe(line) for line in lines], hit.language), strict=True):
            yield f"{self.paint('number', str(hit.start_line + index).rjust(digits))}: {line}".rstrip()


def _inside(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))
