"""Every line that matches a pattern, in time linear in the text."""

import re
from array import array
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any

import re2

from freshdex.api.query import Query
from freshdex.core import cancellation, system
from freshdex.core.errors import FreshdexError
from freshdex.core.records import FileRecord
from freshdex.core.results import Hit, Results
from freshdex.queries.source import Packed, Source, after_offset, enclosing, page
from freshdex.workspace import reading

_BATCH_BYTES = 1 << 20
_WINDOW_BYTES = 128 << 10  # a search cannot be interrupted, and a hard pattern takes seconds for a megabyte
_EDGE = r"[^\pL\pN_]"
# Packed for each match: its first and last line, the offsets at which those begin and end, and its own offset.
_FIELDS = 5


@dataclass(frozen=True)
class Pattern:
    find: Any
    as_word: Any  # checked on the few lines that `find` picks, as its edges would slow the scan
    multiline: bool
    by_line: bool  # a match depends on its own line alone, and not on where the file begins or ends

    def search(self, text: bytes, start: int) -> Any:
        """The first match of `find` from `start`, or None."""
        while self.by_line and (end := text.find(b"\n", start + _WINDOW_BYTES)) >= 0:
            cancellation.check()
            if found := self.find.search(text, start, end):
                return found
            start = end + 1
        return self.find.search(text, start)


def grep(query: Query, sources: Sequence[Source]) -> Results:
    pattern = _compile(query)
    found = [(source, record, matches) for source in sources for record, matches in _scan(source, pattern)]
    skipped = sum(_is_text(record) for source in sources for record in source.files if record.skipped)
    note = f"{skipped:,} text file{'s were' if skipped > 1 else ' was'} skipped. `freshdex files --skipped` says why."
    notes = (note,) if skipped else ()
    if query.per_file:
        return page(query, (_file_hit(*each) for each in found[query.offset :]), len(found), notes=notes)
    total = sum(len(matches) for _, _, matches in found) // _FIELDS
    hits = (hit for each in after_offset(found, query.offset * _FIELDS) for hit in _hits(*each, query.context))
    return page(query, hits, total, notes=notes)


def matches_any(query: Query, texts: Sequence[bytes]) -> bool:
    pattern = _compile(query)
    return any(pattern.search(text, 0) for text in texts)


def _file_hit(source: Source, record: FileRecord, matches: Packed) -> Hit:
    firsts, lasts = matches[::_FIELDS], matches[1::_FIELDS]
    return source.hit(record, firsts[0], firsts[0], None, "", count=sum(lasts) - sum(firsts) + len(firsts))


def _is_text(record: FileRecord) -> bool:
    return record.skipped not in (reading.BINARY, reading.SYMLINK, reading.SPECIAL)


def _compile(query: Query) -> Pattern:
    text = query.text.replace("\r\n", "\n")
    if not query.multiline and ("\n" in text or (not query.fixed and _names_newline(text))):
        raise FreshdexError("bad_pattern", "The pattern holds a line break. Turn on multiline matching (-U).")
    options = re2.Options()
    options.log_errors = False
    options.never_nl = not query.multiline
    options.case_sensitive = not query.ignore_case
    options.max_mem = 32 << 20
    body = re2.escape(text.encode(errors="replace")) if query.fixed else text.encode(errors="replace")
    try:
        re2.compile(body, options)  # on its own first, so that an error quotes the user's text
        find = re2.compile(b"(?m)" + body, options)
        word = b"(?m)(?:^|%b)(%b)(?:%b|$)" % (_EDGE.encode(), body, _EDGE.encode())
        by_line = not (query.multiline or re.search(r"\\[AzC]|\(\?\w*-", text))
        return Pattern(find, re2.compile(word, options) if query.word else None, query.multiline, by_line)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error.args[0]
        cure = "Patterns are RE2, with no look-around or back-references; -F matches plain text."
        raise FreshdexError("bad_pattern", f"Bad pattern: {cause[:200]}. {cure}") from error
    finally:
        re2.purge()  # its cache would hold each pattern's memory


def _names_newline(pattern: str) -> bool:
    """Whether there is a \\n outside any [class]."""
    return rb"\n" in re2.findall(rb"\[\^?\]?(?:\\.|[^\]\\])*\]|\\.", pattern.encode(errors="replace"))


def _scan(source: Source, pattern: Pattern) -> list[tuple[FileRecord, Packed]]:
    """RE2 releases the GIL, so threads match while this one reads on."""
    records = [record for record in source.files if not record.skipped]
    found: dict[int, Packed] = {}

    def scan(texts: list[tuple[int, bytes]]) -> None:
        for file, text in _promising(pattern, texts):
            cancellation.check()
            if matches := _matches(pattern, text):
                found[file] = matches

    threads = min(system.cores(), 4)
    with ThreadPoolExecutor(threads) as pool:
        running = []
        for texts in _batches(source.snapshot.texts([record.id for record in records])):
            running.append(pool.submit(cancellation.run, partial(scan, texts), cancellation.current()))
            if len(running) > threads:
                running.pop(0).result()
        for future in running:
            future.result()
    return [(record, found[record.id]) for record in records if record.id in found]


def _promising(pattern: Pattern, texts: list[tuple[int, bytes]]) -> Iterator[tuple[int, bytes]]:
    """The files that may match. One pass over them all spares the threads a fight for the GIL at every file."""
    if not pattern.by_line:
        yield from texts
        return
    joined, starts = b"\n".join([text for _, text in texts]), [0, *accumulate(len(text) + 1 for _, text in texts)]
    at = 0
    while at < len(texts) and (found := pattern.search(joined, starts[at])):
        at = bisect_right(starts, found.start())
        yield texts[at - 1]


def _batches(texts: Iterator[tuple[int, bytes]]) -> Iterator[list[tuple[int, bytes]]]:
    batch, size = [], 0
    for file in texts:
        batch.append(file)
        if (size := size + len(file[1])) > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def _matches(pattern: Pattern, text: bytes) -> Packed:
    matches = array("I")
    position = counted = 0
    line, size = 1, len(text) - text.endswith(b"\n")
    whole_word = pattern.as_word if pattern.multiline else None
    while text and position <= size and (found := (whole_word or pattern).search(text, position)):
        cancellation.check()
        at, stop = found.span(1 if whole_word else 0)
        if at > size:
            break
        start = max(text.rfind(b"\n", counted, at) + 1, counted)
        end = text.find(b"\n", max(at, stop - 1))
        end = size if end < 0 else end
        position = end + 1
        if pattern.as_word and not whole_word:
            if not (found := pattern.as_word.search(text, start, end)):
                continue
            at = found.start(1)
        line, counted = line + text.count(b"\n", counted, start), start
        last_line = line + text.count(b"\n", start, end) if pattern.multiline else line
        if matches and matches[-4] >= line:
            matches[-4], matches[-2] = last_line, end
        else:
            matches.extend((line, last_line, start, end, at))
        if last_line > line and stop <= end:
            # The next match may begin on this one's last line.
            position, line, counted = stop, last_line, text.rfind(b"\n", start, end) + 1
    return matches


def _hits(source: Source, record: FileRecord, matches: Packed, context: int) -> Iterator[Hit]:
    text = source.text(record.id)
    lines = text.decode().removesuffix("\n").split("\n") if context else []
    around = enclosing(source.facts(record.id).symbols, matches[::_FIELDS])
    for (first, last, start, end, at), symbol in zip(zip(*[iter(matches)] * _FIELDS, strict=True), around, strict=True):
        yield source.hit(
            record,
            first,
            last,
            symbol.qualified if symbol else None,
            text[start:end].decode(),
            column=len(text[start:at].decode(errors="ignore")) + 1,
            before=tuple(lines[max(first - 1 - context, 0) : first - 1]),
            after=tuple(lines[last : last + context]),
        )
