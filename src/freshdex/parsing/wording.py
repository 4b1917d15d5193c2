"""A definition's signature and documentation, cut from its source. Each costs the same however large the file is."""

from __future__ import annotations

import re
from bisect import bisect_left

MAX_SIGNATURE = 200
MAX_DOCSTRING = 600

_MODIFIERS = re.compile(rb"[\w \t]*")
_ANNOTATIONS = re.compile(r"(?:@(?!interface)[\w.:]+(?:\([^()]*\))? |#?\[[^\[\]]*\] )+")
# What may stand between a comment and its definition: lines of attributes, and what those run on to.
_ATTRIBUTES = re.compile(rb"[ \t]*+\n?(?:([ \t]*+)(?:[@\[]|#\[|template\b|\{-#).*+\n(?:\1[ \t)\]].*+\n)*)*+[\w \t]*+")
_OPENER = re.compile(r'''@\w*doc\s+(?:~[sS])?"+|[rRuU]?(?:"""|\'\'\'|"|')|/\*+[!<]?|--\[=*\[|\{-+ ?\|?|=begin''')
_CLOSER = re.compile(r"""(?:\*/|\]=*\]|-\}|=end|\"\"\"|'''|["'])\Z""")
_LINE_MARKER = re.compile(r"\n[ \t]*(?://[/!]*|#+|--+(?: [|^])?) ?")
_STAR = re.compile(r"\n[ \t]*\*+ ?")
_XML = re.compile(r'</?(?:summary|remarks|para|c)>|<(?:see|paramref|typeparamref) \w+="([^"]*)" ?/>')


class Wording:
    """`starts` and `ends` are those of the file's comments, in order."""

    def __init__(self, source: bytes, starts: list[int], ends: list[int]) -> None:
        self.source, self.starts, self.ends = source, starts, ends

    def signature(self, start: int, name: int, end: int) -> str:
        source = self.source
        if source[start] in b"@[#":
            start = max(start, source.rfind(b"\n", max(start, name - MAX_SIGNATURE), name))
        elif (line := self._line_start(start)) < start and _MODIFIERS.fullmatch(source, line, start):
            start = line  # export, const, typedef
        end = min(end, start + 5 * MAX_SIGNATURE)
        index = bisect_left(self.starts, start)
        raw = b""
        while index < len(self.starts) and self.starts[index] < end:
            raw += source[start : self.starts[index]]
            start = self.ends[index]
            index += 1
        text = " ".join((raw + source[start:end]).decode(errors="ignore").split())
        if annotations := _ANNOTATIONS.match(text):
            text = text[annotations.end() :]
        text = text.replace("( ", "(").replace(", )", ")").replace(" )", ")").rstrip(" {:=,\\")
        return text if len(text) <= MAX_SIGNATURE else text[: MAX_SIGNATURE - 1] + "…"

    def above(self, start: int) -> str:
        """The comment that ends just above `start`, and has its lines to itself."""
        source, starts, ends = self.source, self.starts, self.ends
        first = last = bisect_left(starts, start) - 1
        if last < 0 or start - ends[last] > MAX_DOCSTRING or not self._opens_line(starts[last]):
            return ""
        end = ends[last] - (source[ends[last] - 1] == 10)
        if not _ATTRIBUTES.fullmatch(source, end, start) or source.startswith(_NOT_ABOUT_NEXT, starts[last]):
            return ""
        marker = (
            source[starts[last] : starts[last] + 1]
            if source[starts[last]] == 35
            else source[starts[last] : starts[last] + 2]
        )
        while marker in (b"#", b"//", b"--") and first and source.startswith(marker, starts[first - 1]):
            previous = starts[first - 1]
            if (
                source[ends[first - 1] - 1 : starts[first]].count(b"\n") != 1
                or source[ends[first - 1] : starts[first]].strip()
            ):
                break
            if not self._opens_line(previous) or source.startswith(_NOT_ABOUT_NEXT, previous):
                break
            first -= 1
        return self.plain(starts[first], end)

    def plain(self, start: int, end: int) -> str:
        """A comment or docstring without its markers and indentation."""
        text = self.source[start : min(end, start + 2 * MAX_DOCSTRING)].decode(errors="ignore")
        if opener := _OPENER.match(text):
            text = text[opener.end() :]
            if closer := _CLOSER.search(text, max(len(text) - 4, 0)):
                text = text[: closer.start()]
            if opener[0][0] == "/":
                text = _STAR.sub("\n", text.rstrip("*"))
        else:
            text = _LINE_MARKER.sub("\n", "\n" + text)
        if "<summary>" in text:
            text = _XML.sub(r"\1", text)
        text = "\n".join([line.strip() for line in text.split("\n")]).strip()
        return text if len(text) <= MAX_DOCSTRING else text[: MAX_DOCSTRING - 1] + "…"

    def _line_start(self, offset: int) -> int:
        """Or `offset` itself, if that is far into its line."""
        line = self.source.rfind(b"\n", max(offset - MAX_SIGNATURE, 0), offset) + 1
        return line if line or offset < MAX_SIGNATURE else offset

    def _opens_line(self, offset: int) -> bool:
        return not self.source[max(offset - MAX_SIGNATURE, 0) : offset].rpartition(b"\n")[2].strip()


_NOT_ABOUT_NEXT = (b"#!", b"//!", b"/*!<", b'"', b"'", b'r"', b"@moduledoc", b"@typedoc")
