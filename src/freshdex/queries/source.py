"""What a query reads: one repository's snapshot, narrowed by the query's paths and filters."""

import sys
from array import array
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import count, islice
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeAlias

from freshdex import languages
from freshdex.api.query import Query
from freshdex.core import cancellation, globs
from freshdex.core.errors import FreshdexError
from freshdex.core.facts import Facts
from freshdex.core.records import Cell, FileRecord, Symbol
from freshdex.core.results import Hit, Results
from freshdex.models import Embedder
from freshdex.models.gate import Gate
from freshdex.store import Snapshot, VectorSpace

MAX_ANSWER_BYTES = 64 << 20
_HIT_BYTES, _LINE_BYTES = 300, 20  # what a hit, and a line of context, cost beside their text

Packed: TypeAlias = "array[int]"  # what was found in a file, as numbers: there can be millions


@dataclass
class Source:
    name: str
    root: str
    snapshot: Snapshot
    query: Query
    gate: Gate
    prefixes: tuple[str, ...] = ()
    embedder: Embedder | None = None
    space: VectorSpace | None = None
    origin: str | None = None  # the file that the query starts from, if that is in this repository
    folder: Path | None = None  # its checkout, if that is on this machine
    guessed: dict[str, str] = field(default_factory=dict)  # the encodings that hits' letters depend on, by path

    def checkout(self, needed_by: str) -> Path:
        if self.folder is None:
            message = (
                f"{needed_by} needs a checkout, and a team's index holds only the text of each branch's last commit."
            )
            raise FreshdexError("bad_request", f"{message} Ask in your own clone, with --no-service.")
        return self.folder

    @cached_property
    def coverage(self) -> float:
        return self.snapshot.coverage(self.space) if self.space else 0.0

    @cached_property
    def wanted(self) -> Callable[[FileRecord], bool]:
        query = self.query
        language_names = {one for name in query.languages if name[:1] != "!" for one in languages.canonical(name)}
        other_names = {one for name in query.languages if name[:1] == "!" for one in languages.canonical(name[1:])}
        excluded = [glob[1:] for glob in query.globs if glob.startswith("!")]
        by_glob = globs.selector([glob for glob in query.globs if not glob.startswith("!")], excluded)
        folders = tuple(f"{prefix}/" for prefix in self.prefixes)

        def wanted(record: FileRecord) -> bool:
            # A skipped file was never read, so only its name can tell its language.
            language = record.language or languages.language_of(record.path)
            names = {language, "jupyter"} if languages.is_notebook(record.path) else {language}
            return (
                (not folders or f"{record.path}/".startswith(folders))
                and (not language_names or not names.isdisjoint(language_names))
                and names.isdisjoint(other_names)
                and (not query.kinds or (record.kind or languages.kind_of(record.path, language)) in query.kinds)
                and (not query.globs or by_glob(record.path))
            )

        return wanted

    @property
    def filtered(self) -> bool:
        return bool(self.query.languages or self.query.kinds or self.query.globs)

    @cached_property
    def files(self) -> list[FileRecord]:
        """The records that pass, skipped ones too, in path order."""
        files = self.snapshot.files(self.prefixes)
        return list(filter(self.wanted, files)) if self.filtered else files

    @cached_property
    def file_ids(self) -> list[int] | None:
        """The files to rank among; None for all."""
        return [record.id for record in self.files] if self.prefixes or self.filtered else None

    def among(self, files: Iterable[int]) -> list[FileRecord]:
        """Those of these files that pass, in path order."""
        return sorted(filter(self.wanted, self.snapshot.records(list(files)).values()))

    def text(self, file: int) -> bytes:
        cancellation.check()  # here and in `facts`, as a slow query calls one of them for each file
        return dict(self.snapshot.texts([file]))[file]

    def facts(self, file: int) -> Facts:
        cancellation.check()
        return self.snapshot.facts([file])[file]

    @cached_property
    def _cells_of(self) -> Callable[[FileRecord], list[Cell]]:
        """By path, as the call graph's records may have the id of an earlier version with the same text."""
        return cache(lambda record: self.facts(indexed_file(self.snapshot, record.path).id).cells)

    def hit(
        self, record: FileRecord, start: int, end: int, symbol: str | None, text: str, score: float = 1.0, **fields: Any
    ) -> Hit:
        if record.guess and not text.isascii():
            self.guessed[record.path] = record.guess
        if languages.is_notebook(record.path) and (cells := self._cells_of(record)):
            first = _cell_at(cells, start)
            fields |= {} if fields.get("kind") == "file" else {"cell": first.number}
            start, end = first.file_line(start), _cell_at(cells, end).file_line(end)
        return Hit(
            self.name, self.root, record.path, start, end, symbol or None, record.language, score, text, **fields
        )


def _cell_at(cells: list[Cell], line: int) -> Cell:
    return cells[max(bisect_right(cells, line, key=attrgetter("start_line")) - 1, 0)]


def indexed_file(snapshot: Snapshot, path: str) -> FileRecord:
    record = next((candidate for candidate in snapshot.files([path]) if candidate.path == path), None)
    if record is None:
        raise FreshdexError("not_found", f"{path or '.'!r} is not an indexed file. `freshdex files` lists them.")
    if record.skipped:
        raise FreshdexError("not_found", f"{path!r} is not indexed: {record.skipped}.")
    return record


def enclosing(symbols: Sequence[Symbol], lines: Iterable[int]) -> Iterator[Symbol | None]:
    """The innermost definition around each of these ascending lines."""
    stack, taken = list[Symbol](), 0
    for line in lines:
        while taken < len(symbols) and symbols[taken].start_line <= line:
            if symbols[taken].end_line >= line:
                stack.append(symbols[taken])
            taken += 1
        while stack and stack[-1].end_line < line:
            stack.pop()
        yield stack[-1] if stack else None


def after_offset(
    files: Iterable[tuple[Source, FileRecord, Packed]], skip: int
) -> Iterator[tuple[Source, FileRecord, Packed]]:
    """What is left of each file's matches once the first `skip` numbers of them all are passed over."""
    for source, record, numbers in files:
        if skip < len(numbers):
            yield source, record, numbers[skip:]
        skip = max(skip - len(numbers), 0)


def page(query: Query, hits: Iterable[Hit], total: int | None = None, **fields: Any) -> Results:
    """The answer that holds the first `k` of `hits`, which begin at the query's offset, as far as they fit.

    With no `total`, `hits` begin at the start instead, and are all counted.
    """
    counter = count()
    rest = iter(hits) if total is not None else (hit for hit, _ in zip(hits, counter, strict=False))

    kept, bytes_left = [], MAX_ANSWER_BYTES
    for hit in islice(islice(rest, 0 if total is not None else min(query.offset, sys.maxsize), None), query.k):
        kept.append(hit)
        bytes_left -= _HIT_BYTES + len(hit.text) + sum([len(line) + _LINE_BYTES for line in hit.before + hit.after])
        if bytes_left < 0:
            break

    if total is None:
        deque(rest, maxlen=0)
        total = next(counter)

    results = Results(tuple(kept), total, truncated=query.offset + len(kept) < total, **fields)
    if bytes_left < 0 and results.truncated:
        note = f"An answer holds up to {MAX_ANSWER_BYTES >> 20} MiB. Offset {query.offset + len(kept)} continues it."
        return replace(results, notes=(*results.notes, note))
    return results
