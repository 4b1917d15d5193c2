"""A definition's signature and documentation, cut from its source. Each costs the same however large the file is."""

from __future__ import annotations

import re
from bisect import bisect_left

from freshdex.languages.marks import Span

MAX_SIGNATURE = 200
MAX_DOCSTRING = 600
_RAW_SIGNATURE = 4 * MAX_SIGNATURE  # before its indentation and comments are dropped

_HEAD = re.compile(rb"(?:[^\n(){]++|\n +(?=[-=]>|::)|\((?:[^(){]++|\{[^\n(){}]*+\}|\([^(){]*+\))*+\))*+")
_MODIFIERS = re.compile(rb"[\w \t]*+")
_ANNOTATIONS = re.compile(r"(?:@(?!interface|\w*type|\w*callback|opaque)[\w.:]+(?:\([^()]*\))? |#?\[[^\[\]]*\] )+")
_BLOCK = re.compile(rb" ?do\s{1,200}")
# What may stand between a comment and its definition: lines of attributes, and the lines that those run on to.
_ATTRIBUTES = re.compile(
    rb"[ \t]*+\n?(?:([ \t]*+)(?:[@\[]|#\[|template\b|\{-#).*+\n(?:\1[ \t)\]].*+\n)*)*+(?:template ?<.*>)?[\w \t]*+"
)
_NOT_ABOUT_NEXT = (b"#!", b"//!", b"/*!<", b'"', b"'", b'r"', b"@moduledoc")
_OPENER = re.compile(r'''@\w*doc\s+(?:~[sS])?"+|[rRuU]?(?:"""|\'\'\'|"|')|/\*+[!<]?|--\[=*\[|\{-+ ?\|?|=begin''')
_CLOSER = re.compile(r"""(?:\*/|\]=*\]|-\}|=end|\"\"\"|'''|["'])\Z""")
_XML = re.compile(r'</?(?:summary|remarks|para|c)>|<(?:see|paramref|typeparamref) \w+="([^"]*)" ?/>')


class Wording:
    """`comments` are in order, and include the docstrings."""

    def __init__(self, source: bytes, comments: list[Span], docstrings: list[Span]) -> None:
        self.source, self.docstrings = source, dict(docstrings)
        self.starts, self.ends = [start for start, _ in comments], [end for _, end in comments]

    def head_end(self, name_end: int, end: int) -> int:
        """Where the signature ends if no body is marked: with its line or its parameters, or at a brace."""
        found = _HEAD.match(self.source, name_end, min(end, name_end + _RAW_SIGNATURE))
        return found.end() if found else name_end

    def signature(self, start: int, name: int, end: int) -> str:
        source, starts = self.source, self.starts
        if source[start] in b"@[#":
            start = max(start, source.rfind(b"\n", max(start, name - MAX_SIGNATURE), name))
        elif start and source[start - 1] == ord(" "):
            line = source.rfind(b"\n", max(start - MAX_SIGNATURE, 0), start) + 1
            if start - line < MAX_SIGNATURE and _MODIFIERS.fullmatch(source, line, start):
                start = line  # export, const
        end = min(end, start + _RAW_SIGNATURE)
        index, raw = bisect_left(starts, start), b""
        while index < len(starts) and starts[index] < end:
            raw += source[start : starts[index]]
            start = self.ends[index]
            index += 1
        raw += source[start:end]
        text = " ".join(raw.decode(errors="ignore").split())
        if text[:1] in "@[#" and (annotations := _ANNOTATIONS.match(text)):
            text = text[annotations.end() :]
        if b"\n" in raw:
            text = text.replace("( ", "(").replace(", )", ")").replace(" )", ")")
        text = text.rstrip(" {:=,;\\").removesuffix(" do")
        return text if len(text) <= MAX_SIGNATURE else text[: MAX_SIGNATURE - 1] + "…"

    def docstring(self, start: int, body: int) -> str:
        """The docstring that opens the body, or else the comment that ends just above `start`."""
        source, starts, ends = self.source, self.starts, self.ends
        if self.docstrings:
            if block := _BLOCK.match(source, body):
                body = block.end()
            if body in self.docstrings and not source.startswith((b"@doc", b"@typedoc"), body):
                return self._plain(body, self.docstrings[body])
        first = bisect_left(starts, start) - 1
        if first < 0 or start - ends[first] > MAX_DOCSTRING:
            return ""
        end = ends[first] - (source[ends[first] - 1] == ord("\n"))
        if not _ATTRIBUTES.fullmatch(source, end, start) or not self._introduces(starts[first]):
            return ""
        marker = source[starts[first] : starts[first] + 2]
        marker = marker[:1] if marker.startswith(b"#") else marker
        while first and marker in (b"#", b"//", b"--") and source.startswith(marker, starts[first - 1]):
            gap = source[ends[first - 1] - 1 : starts[first]]
            if gap.count(b"\n") != 1 or gap[1:].strip():
                break
            first -= 1
        first += not self._introduces(starts[first])
        return self._plain(starts[first], end)

    def _introduces(self, comment: int) -> bool:
        """Whether a comment may be about what follows it, and not about the file or the code to its left."""
        left = self.source[max(comment - MAX_SIGNATURE, 0) : comment].rstrip(b" \t")
        return left[-1:] in b"\n" and not self.source.startswith(_NOT_ABOUT_NEXT, comment)

    def _plain(self, start: int, end: int) -> str:
        """A comment or docstring without its markers and indentation."""
        text = self.source[start : min(end, start + 2 * MAX_DOCSTRING)].decode(errors="ignore")
        if opener := _OPENER.match(text):
            text = text[opener.end() :]
            if closer := _CLOSER.search(text, len(text) - 4):
                text = text[: closer.start()]
            markers = "*" if opener[0][0] == "/" else ""
            text = text.rstrip(markers)
        else:
            markers = text[:1]
            text = text.replace("-- |", "--", 1)
        if "<summary>" in text:
            text = _XML.sub(r"\1", text)
        text = "\n".join([line.lstrip().lstrip(markers).strip() for line in text.split("\n")]).strip()
        return text if len(text) <= MAX_DOCSTRING else text[: MAX_DOCSTRING - 1] + "…"
