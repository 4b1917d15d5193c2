"""Every line that matches a pattern, in time linear in the text."""

from array import array
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import accumulate

from freshdex.api.operations import Grep
from freshdex.api.query import Query
from freshdex.core import cancellation, system
from freshdex.core.records import FileRecord
from freshdex.core.results import Hit, Results
from freshdex.queries.pattern import Pattern, pattern_of
from freshdex.queries.source import Packed, Source, after_offset, enclosing, page
from freshdex.workspace import reading

_BATCH_BYTES = 1 << 20
# Packed for each match: its first and last line, the offsets at which those begin and end, and the offset of the match.
_FIELDS = 5


def grep(request: Grep, query: Query, sources: Sequence[Source]) -> Results:
    pattern = pattern_of(query)
    files = [(source, record, matches) for source in sources for record, matches in _scan(source, pattern)]

    skipped = sum(_is_text(record) for source in sources for record in source.files if record.skipped)
    note = f"{skipped:,} text file{'s were' if skipped > 1 else ' was'} skipped. `freshdex files --skipped` says why."
    notes = (note,) if skipped else ()
    if request.per_file:
        return page(query, (_file_hit(*file) for file in files[query.offset :]), len(files), notes=notes)

    total = sum(len(matches) for _, _, matches in files) // _FIELDS
    hits = (hit for file in after_offset(files, query.offset * _FIELDS) for hit in _hits(*file, request.context))
    return page(query, hits, total, notes=notes)


def _file_hit(source: Source, record: FileRecord, matches: Packed) -> Hit:
    firsts, lasts = matches[::_FIELDS], matches[1::_FIELDS]
    return source.hit(record, firsts[0], firsts[0], None, "", count=sum(lasts) - sum(firsts) + len(firsts))


def _is_text(record: FileRecord) -> bool:
    return record.skipped not in (reading.BINARY, reading.SYMLINK, reading.SPECIAL)


def _scan(source: Source, pattern: Pattern) -> list[tuple[FileRecord, Packed]]:
    """RE2 releases the GIL, so threads match while this one reads on."""
    records = [record for record in source.files if not record.skipped]
    by_file: dict[int, Packed] = {}

    def scan(texts: list[tuple[int, bytes]]) -> None:
        for file, text in _likely_files(pattern, texts):
            cancellation.check()
            if matches := _matches(pattern, text):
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


def _matches(pattern: Pattern, text: bytes) -> Packed:
    matches = array("I")
    position = counted_to = 0
    line, size = 1, len(text) - text.endswith(b"\n")
    whole_word = pattern.as_word if pattern.multiline else None
    while text and position <= size and (match := (whole_word or pattern).search(text, position)):
        cancellation.check()
        match_start, match_end = match.span(1 if whole_word else 0)
        if match_start > size:
            break

        start = max(text.rfind(b"\n", counted_to, match_start) + 1, counted_to)
        end = text.find(b"\n", max(match_start, match_end - 1))
        end = size if end < 0 else end
        position = end + 1
        if pattern.as_word and not whole_word:
            if not (match := pattern.as_word.search(text, start, end)):
                continue
            match_start = match.start(1)

        line, counted_to = line + text.count(b"\n", counted_to, start), start
        last_line = line + text.count(b"\n", start, end) if pattern.multiline else line
        if matches and matches[-4] >= line:
            matches[-4], matches[-2] = last_line, end
        else:
            matches.extend((line, last_line, start, end, match_start))
        if last_line > line and match_end <= end:
            # The next match may begin on this one's last line.
            position, line, counted_to = match_end, last_line, text.rfind(b"\n", start, end) + 1
    return matches


def _hits(source: Source, record: FileRecord, matches: Packed, context: int) -> Iterator[Hit]:
    text = source.text(record.id)
    lines = text.decode().removesuffix("\n").split("\n") if context else []
    symbols = enclosing(source.facts(record.id).symbols, matches[::_FIELDS])
    for (first, last, start, end, match_start), symbol in zip(
        zip(*[iter(matches)] * _FIELDS, strict=True), symbols, strict=True
    ):
        yield source.hit(
            record,
            first,
            last,
            symbol.qualified if symbol else None,
            text[start:end].decode(),
            column=len(text[start:match_start].decode(errors="ignore")) + 1,
            before=tuple(lines[max(first - 1 - context, 0) : first - 1]),
            after=tuple(lines[last : last + context]),
        )
