"""Every line that matches a pattern, in time linear in the text."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import re2

from freshdex import config
from freshdex.model import FileRecord, FreshdexError, Hit, Query, Results
from freshdex.search.source import Source, enclosing, page, window
from freshdex.workspace import reading

_BATCH_BYTES = 2 << 20
_EDGE = r"[^\pL\pN_]"


class Match(NamedTuple):
    """Whole lines, and where in them the match begins."""

    line: int
    last_line: int
    start: int
    end: int
    at: int


@dataclass(frozen=True)
class Pattern:
    find: Any
    as_word: Any  # checked on the few lines that `find` picks, as its edges would slow the scan
    multiline: bool


def grep(query: Query, sources: Sequence[Source]) -> Results:
    pattern = _compile(query)
    found = [(source, record, matches) for source in sources for record, matches in _scan(source, pattern)]
    skipped = sum(_is_text(record) for source in sources for record in source.files if record.skipped)
    notes = (f"{skipped:,} text file{'s were' if skipped > 1 else ' was'} skipped; see `freshdex files --skipped`.",)
    if query.per_file:
        total = len(found)
        hits = [
            source.hit(record, matches[0].line, matches[0].line, None, "", count=_lines(matches))
            for source, record, matches in window(query, found)
        ]
    else:
        flat = [(at, match) for at, (_, _, matches) in enumerate(found) for match in matches]
        total, hits = len(flat), []
        for at, group in groupby(window(query, flat), key=lambda pair: pair[0]):
            hits += _hits(found[at][0], found[at][1], [match for _, match in group], query.context)
    return page(query, hits, total, notes=notes if skipped else ())


def _is_text(record: FileRecord) -> bool:
    return record.skipped not in (reading.BINARY, reading.SYMLINK, reading.SPECIAL)


def _lines(matches: list[Match]) -> int:
    return sum(match.last_line - match.line + 1 for match in matches)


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
        return Pattern(find, re2.compile(word, options) if query.word else None, query.multiline)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error.args[0]
        cure = "Patterns are RE2, with no look-around or back-references; -F matches plain text."
        raise FreshdexError("bad_pattern", f"Bad pattern: {cause[:200]}. {cure}") from error
    finally:
        re2.purge()  # its cache would hold each pattern's memory


def _names_newline(pattern: str) -> bool:
    """Whether there is a \\n outside any [class]."""
    return any(
        token == r"\n"
        for token in re2.findall(r"\[\^?\]?(?:\\.|[^\]\\])*\]|\\.", pattern.encode(errors="replace").decode())
    )


def _scan(source: Source, pattern: Pattern) -> list[tuple[FileRecord, list[Match]]]:
    """RE2 releases the GIL, so threads match while this one reads on."""
    records = [record for record in source.files if not record.skipped]
    found: dict[int, list[Match]] = {}

    def scan(texts: list[tuple[int, bytes]]) -> None:
        for file, text in texts:
            if matches := _matches(pattern, text):
                found[file] = matches

    threads = min(config.cores(), 4)
    with ThreadPoolExecutor(threads) as pool:
        running = []
        for texts in _batches(source.snapshot.texts([record.id for record in records])):
            running.append(pool.submit(scan, texts))
            if len(running) > threads:
                running.pop(0).result()
        for future in running:
            future.result()
    return [(record, found[record.id]) for record in records if record.id in found]


def _batches(texts: Iterator[tuple[int, bytes]]) -> Iterator[list[tuple[int, bytes]]]:
    batch, size = [], 0
    for file in texts:
        batch.append(file)
        if (size := size + len(file[1])) > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def _matches(pattern: Pattern, text: bytes) -> list[Match]:
    matches: list[Match] = []
    position = counted = 0
    line, size = 1, len(text) - text.endswith(b"\n")
    whole_word = pattern.as_word if pattern.multiline else None
    while text and position <= size and (found := (whole_word or pattern.find).search(text, position)):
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
        if matches and matches[-1].last_line >= line:
            matches[-1] = matches[-1]._replace(last_line=last_line, end=end)
        else:
            matches.append(Match(line, last_line, start, end, at))
        if last_line > line and stop <= end:
            # The next match may begin on this one's last line.
            position, line, counted = stop, last_line, text.rfind(b"\n", start, end) + 1
    return matches


def _hits(source: Source, record: FileRecord, matches: list[Match], context: int) -> Iterator[Hit]:
    text = source.text(record.id)
    lines = text.decode().removesuffix("\n").split("\n") if context else []
    around = enclosing(source.symbols(record.id), [match.line for match in matches])
    for match, symbol in zip(matches, around, strict=True):
        yield source.hit(
            record,
            match.line,
            match.last_line,
            symbol.qualified if symbol else None,
            text[match.start : match.end].decode(),
            column=len(text[match.start : match.at].decode(errors="ignore")) + 1,
            before=tuple(lines[max(match.line - 1 - context, 0) : match.line - 1]),
            after=tuple(lines[match.last_line : match.last_line + context]),
        )
