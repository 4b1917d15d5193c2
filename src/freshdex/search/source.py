"""What a query reads: one repository's snapshot, narrowed by the query's paths and filters."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from freshdex import globs
from freshdex.embedding import Embedder
from freshdex.model import FileRecord, FreshdexError, Hit, Import, Query, Results, Symbol
from freshdex.parsing import languages
from freshdex.store import Snapshot, Space

T = TypeVar("T")


@dataclass
class Source:
    name: str
    root: str
    snapshot: Snapshot
    query: Query
    prefixes: tuple[str, ...] = ()
    embedder: Embedder | None = None
    space: Space | None = None
    allow_remote: bool = False

    @cached_property
    def coverage(self) -> float:
        return self.snapshot.coverage(self.space) if self.space else 0.0

    @cached_property
    def wanted(self) -> Callable[[FileRecord], bool]:
        query = self.query
        spoken = {language for name in query.languages for language in languages.canonical(name)}
        excluded = [glob[1:] for glob in query.globs if glob.startswith("!")]
        by_glob = globs.selector([glob for glob in query.globs if not glob.startswith("!")], excluded)
        folders = tuple(f"{prefix}/" for prefix in self.prefixes)

        def wanted(record: FileRecord) -> bool:
            # A skipped file was never read, so only its name can tell its language.
            language = record.language or languages.language_of(record.path)
            return (
                (not folders or f"{record.path}/".startswith(folders))
                and (not spoken or language in spoken)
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

    def file(self, path: str) -> FileRecord:
        """One indexed file, whatever the filters say."""
        record = next((each for each in self.snapshot.files([path]) if each.path == path), None)
        if record is None:
            raise FreshdexError("not_found", f"{path or '.'!r} is not an indexed file. `freshdex files` lists them.")
        if record.skipped:
            raise FreshdexError("not_found", f"{path!r} is not indexed: {record.skipped}.")
        return record

    def text(self, file: int) -> bytes:
        return dict(self.snapshot.texts([file]))[file]

    def symbols(self, file: int) -> list[Symbol]:
        return list(map(Symbol._make, json.loads(self.snapshot.part("symbols", [file])[file])))

    def imports(self, file: int) -> list[Import]:
        return list(map(Import._make, json.loads(self.snapshot.part("imports", [file])[file])))

    def hit(
        self, record: FileRecord, start: int, end: int, symbol: str | None, text: str, score: float = 1.0, **more: Any
    ) -> Hit:
        return Hit(self.name, self.root, record.path, start, end, symbol or None, record.language, score, text, **more)


def enclosing(symbols: Sequence[Symbol], lines: Iterable[int]) -> list[Symbol | None]:
    """The innermost definition around each of these ascending lines."""
    found, stack, taken = [], list[Symbol](), 0
    for line in lines:
        while taken < len(symbols) and symbols[taken].start_line <= line:
            if symbols[taken].end_line >= line:
                stack.append(symbols[taken])
            taken += 1
        while stack and stack[-1].end_line < line:
            stack.pop()
        found.append(stack[-1] if stack else None)
    return found


def window(query: Query, items: Sequence[T]) -> Sequence[T]:
    return items[query.offset : query.offset + query.k if query.k else None]


def page(query: Query, hits: Sequence[Hit], total: int, **more: Any) -> Results:
    """The answer that holds `hits`, the query's window on `total` results."""
    return Results(tuple(hits), total, truncated=query.offset + len(hits) < total, **more)
