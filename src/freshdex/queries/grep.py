"""Every line that matches a pattern, in time linear in the text."""

import re
from array import array
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import accumulate, chain, islice

from freshdex.api.operations import Grep
from freshdex.api.query import Query
from freshdex.core import cancellation, system
from freshdex.core.records import FileRecord
from freshdex.core.results import Hit, Results
from freshdex.queries import blind_spots, structural
from freshdex.queries.literals import Alternatives
from freshdex.queries.pattern import Pattern, pattern_of
from freshdex.queries.source import Packed, Source, after_offset, enclosing, page
from freshdex.queries.workers import Workers

_BATCH_BYTES = 1 << 20
# What is packed for a match: its first and last line, the offsets at which those begin and end, and its own offset.
_Lines = tuple[int, int, int, int, int]
_FIELDS = 5
_HINTS = {
    r"\|": r"Here \| is a plain bar, as with grep -E. For either of two patterns, write a|b.",
    r"\<": r"Here \< and \> are plain brackets. For the edge of a word, write \b.",
}


def grep(request: Grep, query: Query, sources: Sequence[Source], workers: Workers) -> Results:
    if request.structural:
        return structural.grep(request, query, sources, workers)
    pattern = pattern_of(query)
    files = [(source, *found) for source in sources for found in _scan(source, request, pattern)]

    notes = (*([] if files else _syntax_hints(request)), *blind_spots.of_pattern(request.pattern, sources, bool(files)))
    if request.per_file:
        return page(query, (_file_hit(*file) for file in files[query.offset :]), len(files), notes=notes)

    total = sum(len(matches) for _, _, matches in files) // _FIELDS
    hits = (hit for file in after_offset(files, query.offset * _FIELDS) for hit in _hits(*file, request))
    return page(query, hits, total, notes=notes)


def _syntax_hints(request: Grep) -> list[str]:
    """For what is an operator in grep's basic syntax, and a plain character here."""
    escapes = [] if request.fixed else re.findall(r"\\.", request.pattern)
    return [hint for escape, hint in _HINTS.items() if escape in escapes]


def _file_hit(source: Source, record: FileRecord, matches: Packed) -> Hit:
    firsts, lasts = matches[::_FIELDS], matches[1::_FIELDS]
    return source.hit(record, firsts[0], firsts[0], None, "", count=sum(lasts) - sum(firsts) + len(firsts))


def _scan(source: Source, request: Grep, pattern: Pattern) -> list[tuple[FileRecord, Packed]]:
    """RE2 releases the GIL, so threads match while this one reads on."""
    records = _files_to_scan(source, [] if request.invert else pattern.required)
    by_file: dict[int, Packed] = {}

    def scan(texts: list[tuple[int, bytes]]) -> None:
        for file, text in texts if request.invert else _likely_files(pattern, texts):
            cancellation.check()
            if matches := _matches(request, pattern, text):
                by_file[file] = matches

    threads = min(system.cores(), 4)
    with ThreadPoolExecutor(threads) as pool:
        running = []
        for texts in _batches(source.snapshot.texts([record.id for record in records])):
            running.append(pool.submit(cancellation.run, partial(scan, texts), cancellation.current()))
            if len(running) > threads:
                running.pop(0).result()
        for future in running:
            future.result()
    return [(record, by_file[record.id]) for record in records if record.id in by_file]


def _files_to_scan(source: Source, required: Alternatives) -> list[FileRecord]:
    candidates = source.snapshot.files_that_may_hold(required) if required else None
    if candidates is None:
        return [record for record in source.files if not record.skipped]
    if source.prefixes:
        return [record for record in source.files if record.id in candidates]
    return source.among(candidates)


def _likely_files(pattern: Pattern, texts: list[tuple[int, bytes]]) -> Iterator[tuple[int, bytes]]:
    """The files that may match. One pass over them all spares the threads a fight for the GIL at every file."""
    if not pattern.by_line:
        yield from texts
        return

    joined, starts = b"\n".join([text for _, text in texts]), [0, *accumulate(len(text) + 1 for _, text in texts)]
    index = 0
    while index < len(texts) and (match := pattern.search(joined, starts[index])):
        index = bisect_right(starts, match.start())
        yield texts[index - 1]


def _batches(texts: Iterator[tuple[int, bytes]]) -> Iterator[list[tuple[int, bytes]]]:
    batch, size = [], 0
    for file in texts:
        batch.append(file)
        if (size := size + len(file[1])) > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def _matches(request: Grep, pattern: Pattern, text: bytes) -> Packed:
    if not text:
        return array("I")
    lines = _spanning_lines(pattern, text) if pattern.multiline else _single_lines(pattern, text)
    found: Iterator[_Lines] = islice(_other_lines(lines, text) if request.invert else lines, request.max_count)
    if request.only_matching and not request.invert:
        found = _parts(pattern, found, text)
    return array("I", chain.from_iterable(found))


def _single_lines(pattern: Pattern, text: bytes) -> Iterator[_Lines]:
    position = counted_to = 0
    line, size = 1, len(text) - text.endswith(b"\n")
    while position <= size and (match := pattern.search(text, position)) and (match_start := match.start()) <= size:
        cancellation.check()
        start = max(text.rfind(b"\n", position, match_start) + 1, position)
        end = found if (found := text.find(b"\n", match_start)) >= 0 else size
        position = end + 1
        if pattern.exact:
            if not (span := next(pattern.matches(text[start:end]), None)):
                continue
            match_start = start + span[0]
        line, counted_to = line + text.count(b"\n", counted_to, start), start
        yield line, line, start, end, match_start


def _spanning_lines(pattern: Pattern, text: bytes) -> Iterator[_Lines]:
    """Matches that share a line are given as one."""
    run: _Lines | None = None
    line, counted_to, size = 1, 0, len(text) - text.endswith(b"\n")
    for match_start, match_end in pattern.matches(text, first_of_line=True) if pattern.search(text, 0) else ():
        last_byte = max(match_start, match_end - 1)
        if match_start > size or (run and last_byte <= run[3]):
            continue
        end = found if (found := text.find(b"\n", last_byte)) >= 0 else size
        line, counted_to = line + text.count(b"\n", counted_to, match_start), match_start
        last_line = line + text.count(b"\n", match_start, end)
        if run and run[1] >= line:
            run = run[0], last_line, run[2], end, run[4]
        else:
            yield from [run] if run else []
            run = line, last_line, text.rfind(b"\n", 0, match_start) + 1, end, match_start
    yield from [run] if run else []


def _other_lines(matching: Iterator[_Lines], text: bytes) -> Iterator[_Lines]:
    size = len(text) - text.endswith(b"\n")
    line, start = 1, 0
    for _, last_line, match_start, match_end, _ in chain(matching, [(0, 0, size + 1, 0, 0)]):
        while start < match_start:
            end = found if (found := text.find(b"\n", start)) >= 0 else size
            yield line, line, start, end, start
            line, start = line + 1, end + 1
        line, start = last_line + 1, match_end + 1


def _parts(pattern: Pattern, matching: Iterator[_Lines], text: bytes) -> Iterator[_Lines]:
    """Each match by itself. It still starts with its line, which gives its column."""
    for line, _, start, end, _ in matching:
        lines, line_start, counted_to = text[start : end + pattern.multiline], 0, 0
        for first, last in pattern.matches(lines):
            if newlines := lines.count(b"\n", counted_to, first):
                line, line_start = line + newlines, lines.rfind(b"\n", counted_to, first) + 1
            counted_to, last = first, last - lines.endswith(b"\n", first, last)
            if first < last:
                yield line, line + lines.count(b"\n", first, last), start + line_start, start + last, start + first


def _hits(source: Source, record: FileRecord, matches: Packed, request: Grep) -> Iterator[Hit]:
    before, after = request.lines_around
    text = source.text(record.id)
    lines = text.decode().removesuffix("\n").split("\n") if before or after else []
    symbols = enclosing(source.facts(record.id).symbols, matches[::_FIELDS])

    counted_to, column = 0, 1
    for (first, last, start, end, match_start), symbol in zip(
        zip(*[iter(matches)] * _FIELDS, strict=True), symbols, strict=True
    ):
        if start >= counted_to:
            counted_to, column = start, 1
        counted_to, column = match_start, column + len(text[counted_to:match_start].decode(errors="ignore"))
        yield source.hit(
            record,
            first,
            last,
            symbol.qualified if symbol else None,
            text[match_start if request.only_matching else start : end].decode(errors="replace"),
            column=column,
            before=tuple(lines[max(first - 1 - before, 0) : first - 1]),
            after=tuple(lines[last : last + after]),
        )
