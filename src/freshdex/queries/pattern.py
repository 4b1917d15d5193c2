"""grep's pattern. The scan, the check of changed files and the highlighting of hits all use this one."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from freshdex.api.operations import Grep
from freshdex.api.query import Query
from freshdex.core import cancellation
from freshdex.core.errors import FreshdexError

_WINDOW_BYTES = 128 << 10  # a search cannot be interrupted, and a hard pattern takes seconds for a megabyte
_CLASS_OR_ESCAPE = rb"\[\^?\]?(?:\\.|[^\]\\])*\]|\\."  # a \n inside a [class] is allowed
_WORD_EDGE = rb"[^\pL\pN_]"


class Pattern(NamedTuple):
    anywhere: Any
    as_word: Any  # checked on the few lines that `anywhere` picks, as its edges would slow the scan
    multiline: bool
    by_line: bool  # a match depends on its own line alone, and not on where the file begins or ends

    def search(self, text: bytes, start: int) -> Any:
        """The first match from `start`, whole word or not, or None."""
        while self.by_line and (end := text.find(b"\n", start + _WINDOW_BYTES)) >= 0:
            cancellation.check()
            if match := self.anywhere.search(text, start, end):
                return match
            start = end + 1
        return self.anywhere.search(text, start)

    def spans(self, line: str) -> Iterator[tuple[int, int]]:
        """Where each match in a line starts and ends, in characters. Empty matches are left out."""
        text, position = line.encode(errors="replace"), 0
        while position < len(text) and (match := (self.as_word or self.anywhere).search(text, position)):
            start, end = match.span(1 if self.as_word else 0)
            if start < end:
                yield len(text[:start].decode(errors="ignore")), len(text[:end].decode(errors="ignore"))
            position = max(end, start + 1)


# A pattern can take megabytes, so it is kept only as long as its query is.
_compiled: WeakKeyDictionary[Query, Pattern] = WeakKeyDictionary()


def pattern_of(query: Query) -> Pattern:
    assert isinstance(query.request, Grep)
    return _compiled.get(query) or _compiled.setdefault(query, _compile(query.request))


def _compile(request: Grep) -> Pattern:
    import re2  # loaded only when it is needed

    text = request.pattern.replace("\r\n", "\n")
    encoded = text.encode(errors="replace")
    escapes_newline = not request.fixed and rb"\n" in re2.findall(_CLASS_OR_ESCAPE, encoded)
    if not request.multiline and ("\n" in text or escapes_newline):
        raise FreshdexError("bad_pattern", "The pattern holds a line break. Turn on multiline matching (-U).")

    options = re2.Options()
    options.log_errors = False
    options.never_nl = not request.multiline
    options.case_sensitive = not request.ignore_case
    options.max_mem = 32 << 20

    body = re2.escape(encoded) if request.fixed else encoded
    word = b"(?m)(?:^|%b)(%b)(?:%b|$)" % (_WORD_EDGE, body, _WORD_EDGE)
    try:
        re2.compile(body, options)  # on its own first, so that an error quotes the user's text
        return Pattern(
            anywhere=re2.compile(b"(?m)" + body, options),
            as_word=re2.compile(word, options) if request.word else None,
            multiline=request.multiline,
            by_line=not (request.multiline or re.search(r"\\[AzC]|\(\?\w*-", text)),
        )
    except re2.error as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error.args[0]
        advice = "Patterns are RE2, with no look-around or back-references; -F matches plain text."
        raise FreshdexError("bad_pattern", f"Bad pattern: {cause[:200]}. {advice}") from error
    finally:
        re2.purge()  # its cache would hold each pattern's memory
