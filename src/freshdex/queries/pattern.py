"""grep's pattern. The scan, the check of changed files and the highlighting of hits all use this one."""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from freshdex.api.operations import Grep
from freshdex.api.query import Query
from freshdex.core import cancellation
from freshdex.core.errors import FreshdexError
from freshdex.queries import literals, regex_syntax
from freshdex.queries.regex_syntax import FRAME_BYTES, FRAME_MARK

Span = tuple[int, int]

_WINDOW_BYTES = 128 << 10  # a search cannot be interrupted, and a hard pattern takes seconds for a megabyte


class Pattern(NamedTuple):
    anywhere: Any  # finds every match, and where `exact` is set, more
    # For a pattern with \b or for whole words, which would slow the scan. The match is group 1.
    exact: Any  # right on ASCII text
    framed: Callable[[], Any]  # right on any text once it is framed; compiled when it is first needed
    multiline: bool
    by_line: bool  # a match depends on its own line alone, and not on where the file begins or ends
    required: literals.Alternatives

    def search(self, text: bytes, start: int) -> Any:
        """The first of what may be a match from `start`, or None."""
        while self.by_line and (end := text.find(b"\n", start + _WINDOW_BYTES)) >= 0:
            cancellation.check()
            if match := self.anywhere.search(text, start, end):
                return match
            start = end + 1
        return self.anywhere.search(text, start)

    def matches(self, text: bytes, *, first_of_line: bool = False) -> Iterator[Span]:
        """Where each match starts and ends. With `first_of_line`, one that ends on its line skips the rest of that."""
        if not self.exact or text.isascii():
            yield from _matches(self.exact or self.anywhere, 1 if self.exact else 0, text, first_of_line)
            return

        framed, counted_to, frames = regex_syntax.framed(text), 0, 0
        for start, end in _matches(self.framed(), 1, framed, first_of_line):
            if start == len(framed) or framed.startswith(FRAME_MARK, start + 1):  # else it is inside a frame
                frames, counted_to = frames + framed.count(FRAME_MARK, counted_to, start), start
                yield start - frames * FRAME_BYTES, end - (frames + framed.count(FRAME_MARK, start, end)) * FRAME_BYTES

    def spans(self, line: str) -> Iterator[Span]:
        """Where each match in a line starts and ends, in characters. Empty matches are left out."""
        text, counted_to, characters = line.encode(errors="replace"), 0, 0
        for start, end in self.matches(text):
            if start < end:
                characters, counted_to = characters + len(text[counted_to:start].decode(errors="ignore")), start
                yield characters, characters + len(text[start:end].decode(errors="ignore"))


def _matches(regex: Any, group: int, text: bytes, first_of_line: bool) -> Iterator[Span]:
    position = 0
    while position <= len(text) and (match := regex.search(text, position)):
        cancellation.check()
        start, end = match.span(group)
        yield start, end
        position = max(end, start + 1)
        if first_of_line and start < end and text.find(b"\n", start, end) < 0:
            position = line_end if (line_end := text.find(b"\n", end)) >= 0 else len(text) + 1


# A pattern can take megabytes, so it is kept only as long as its query is.
_compiled: WeakKeyDictionary[Query, Pattern] = WeakKeyDictionary()


def pattern_of(query: Query) -> Pattern:
    assert isinstance(query.request, Grep)
    return _compiled.get(query) or _compiled.setdefault(query, _compile(query.request))


def _compile(request: Grep) -> Pattern:
    text = request.pattern.replace("\r\n", "\n").encode(errors="replace").decode()  # a lone surrogate becomes "?"
    body = regex_syntax.escape(text) if request.fixed else text
    _regex(body, True, False)  # on its own first, so that an error quotes the user's text
    if not request.multiline and ("\n" in body or regex_syntax.escapes_newline(body)):
        raise FreshdexError("bad_pattern", "The pattern holds a line break. Turn on multiline matching (-U).")

    ignore_case = request.ignore_case or (request.smart_case and regex_syntax.is_lower_case(body))
    compiled = partial(_regex, multiline=request.multiline, ignore_case=ignore_case)
    body = regex_syntax.unquoted(body)  # a \Q with no \E would take in what is put around it
    if request.whole_line:
        body = f"^(?:{body})$"
    as_word = request.word and not request.whole_line
    exact = rf"(?:^|\W)({body})(?:\W|$)" if as_word else f"({body})"
    return Pattern(
        anywhere=compiled(f"(?m){regex_syntax.for_any_text(body)}"),
        exact=compiled(f"(?m){exact}") if as_word or regex_syntax.has_boundary(body) else None,
        framed=cache(lambda: compiled(f"(?m){regex_syntax.for_framed_text(exact)}")),
        multiline=request.multiline,
        by_line=not (request.multiline or re.search(r"\\[AzC]|\(\?\w*-", body)),
        required=literals.required(body),
    )


def _regex(pattern: str, multiline: bool, ignore_case: bool) -> Any:
    import re2  # loaded only when it is needed

    options = re2.Options()
    options.log_errors = False
    options.never_nl = not multiline
    options.case_sensitive = not ignore_case
    options.max_mem = 32 << 20
    try:
        return re2.compile(pattern.encode(), options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error.args[0]
        advice = "Patterns are RE2, with no look-around or back-references; -F matches plain text."
        raise FreshdexError("bad_pattern", f"Bad pattern: {cause[:200]}. {advice}") from error
    finally:
        re2.purge()  # its cache would hold each pattern's memory
