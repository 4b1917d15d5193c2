"""A definition's signature and documentation, cut from its source. Each costs the same however large the file is.

The patterns here are for conventions that several languages share, and apply to all.
"""

import re
from bisect import bisect_left

from freshdex.languages.base import Language, Span, regex

MAX_SIGNATURE = 200
MAX_DOCSTRING = 600
_RAW_SIGNATURE = 4 * MAX_SIGNATURE  # before its indentation and comments are dropped

# A signature runs on over parentheses, and onto an indented line that begins with an arrow or "::".
_HEAD = re.compile(rb"\)?(?:[^\n(){]++|\n +(?=[-=]>|::)|\((?:[^(){]++|\{[^\n(){}]*+\}|\([^(){]*+\))*+\))*+")
_MODIFIERS = re.compile(rb"[\w \t]*+")
# The exceptions look like annotations, but are the keywords of definitions.
_ANNOTATIONS = regex(
    r"(?:@(?!interface|implementation |protocol |property |\w*type|\w*callback|opaque)[\w.:]+(?:\([^()]*\))? "
    r"|#?\[[^\[\]]*\] )+"
)
# What may stand between a comment and its definition: lines of attributes, and the lines that those run on to.
_ATTRIBUTES = re.compile(
    rb"[ \t]*+\n?(?:([ \t]*+)(?:[@\[]|#\[|template\b|\{-#).*+\n(?:\1[ \t)\]].*+\n)*)*+(?:template ?<.*>)?[\w \t]*+"
)
_NOT_ABOUT_NEXT = (b"#!", b"//!", b"/*!<")
_XML_TAGS = regex(r'</?(?:summary|remarks|para|c)>|<(?:see|paramref|typeparamref) \w+="([^"]*)" ?/>')


class Wording:
    """`comments` are in order, and include the docstrings."""

    def __init__(self, source: bytes, language: Language, comments: list[Span], docstrings: list[Span]) -> None:
        self.source, self.language, self.docstring_ends = source, language, dict(docstrings)
        self.comment_starts, self.comment_ends = [start for start, _ in comments], [end for _, end in comments]

    def head_end(self, name_end: int, end: int) -> int:
        """Where the signature ends if no body is marked: with its line or its parameters, or at a brace."""
        head = _HEAD.match(self.source, name_end, min(end, name_end + _RAW_SIGNATURE))
        return head.end() if head else name_end

    def signature(self, start: int, name_start: int, end: int) -> str:
        """On one line, without annotations or comments."""
        source = self.source
        if source[start] in b"@[#":  # skip the lines of annotations
            start = max(start, source.rfind(b"\n", max(start, name_start - MAX_SIGNATURE), name_start))
        elif start and source[start - 1] == ord(" "):  # take in modifiers that are outside the node, such as export
            line_start = source.rfind(b"\n", max(start - MAX_SIGNATURE, 0), start) + 1
            if start - line_start < MAX_SIGNATURE and _MODIFIERS.fullmatch(source, line_start, start):
                start = line_start

        end = min(end, start + _RAW_SIGNATURE)
        comment, code = bisect_left(self.comment_starts, start), b""
        while comment < len(self.comment_starts) and self.comment_starts[comment] < end:
            code += source[start : self.comment_starts[comment]]
            start = self.comment_ends[comment]
            comment += 1
        code += source[start:end]

        text = " ".join(code.decode(errors="ignore").split())
        if text[:1] in "@[#" and (annotations := _ANNOTATIONS.match(text)):
            text = text[annotations.end() :]
        if b"\n" in code:
            text = text.replace("( ", "(").replace(", )", ")").replace(" )", ")")
        text = text.rstrip(" {:=,;\\").removesuffix(" do")
        return text if len(text) <= MAX_SIGNATURE else text[: MAX_SIGNATURE - 1] + "…"

    def docstring(self, start: int, body_start: int) -> str:
        """The docstring that opens the body, or else the comment that ends just above `start`."""
        source, starts, ends = self.source, self.comment_starts, self.comment_ends
        if self.language.body_opener and (opener := self.language.body_opener.match(source, body_start)):
            body_start = opener.end()
        if body_start in self.docstring_ends:
            return self._plain_text(body_start, self.docstring_ends[body_start])

        first = bisect_left(starts, start) - 1
        if first < 0 or start - ends[first] > MAX_DOCSTRING:
            return ""
        end = ends[first] - 1 if source[ends[first] - 1] == ord("\n") else ends[first]
        if not _ATTRIBUTES.fullmatch(source, end, start) or not self._is_about_next(starts[first]):
            return ""

        # A line comment takes in those on the lines just above it.
        marker = b"#" if source[starts[first]] == ord("#") else source[starts[first] : starts[first] + 2]
        while first and marker in self.language.line_comments and source.startswith(marker, starts[first - 1]):
            gap = source[ends[first - 1] - 1 : starts[first]]
            if gap.count(b"\n") != 1 or gap[1:].strip():
                break
            first -= 1
        if not self._is_about_next(starts[first]):
            first += 1
        return self._plain_text(starts[first], end)

    def _is_about_next(self, start: int) -> bool:
        """Whether a comment may be about what follows it, and not about the file or the code to its left."""
        left = self.source[max(start - MAX_SIGNATURE, 0) : start].rstrip(b" \t")
        return left[-1:] in b"\n" and not self.source.startswith(_NOT_ABOUT_NEXT + self.language.inner_docs, start)

    def _plain_text(self, start: int, end: int) -> str:
        """A comment or docstring without its markers and indentation."""
        text = self.source[start : min(end, start + 2 * MAX_DOCSTRING)].decode(errors="ignore")
        if opener := self.language.doc_opener.match(text):
            text = text[opener.end() :]
            if closer := self.language.doc_closer.search(text, len(text) - 4):
                text = text[: closer.start()]
            line_marker = "*" if opener[0].startswith("/") else ""
            text = text.rstrip(line_marker)
        else:
            line_marker = text[:1]
            text = text.replace("-- |", "--", 1)

        if "<summary>" in text:
            text = _XML_TAGS.sub(r"\1", text)
        text = "\n".join([line.lstrip().lstrip(line_marker).strip() for line in text.split("\n")]).strip()
        return text if len(text) <= MAX_DOCSTRING else text[: MAX_DOCSTRING - 1] + "…"
