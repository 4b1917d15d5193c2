"""A repository's files, as one query reads them from its snapshot."""

import os
import re
import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

from freshdex.core import cancellation
from freshdex.core.records import FileRecord
from freshdex.core.spelling import real_path
from freshdex.core.terms import name_term, terms
from freshdex.languages import has_grammar, imports, language_of
from freshdex.queries.graph.file import File
from freshdex.queries.source import Source

_CACHED_BYTES = 12 << 20  # of text. What is read from it takes several times as much.
_BATCH = 200


class _FileCache:
    """Keyed by content, so a save loses only the file that was saved, and no entry can be stale."""

    def __init__(self) -> None:
        self._files: OrderedDict[tuple[object, ...], File] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()

    def get(self, record: FileRecord) -> File | None:
        with self._lock:
            if file := self._files.get(key := self._key(record)):
                self._files.move_to_end(key)
            return file

    def add(self, record: FileRecord, file: File) -> File:
        with self._lock:
            kept = self._files.setdefault(self._key(record), file)
            self._size += len(file.text) if kept is file else 0
            while self._size > _CACHED_BYTES:
                self._size -= len(self._files.popitem(last=False)[1].text)
            return kept

    @staticmethod
    def _key(record: FileRecord) -> tuple[object, ...]:
        return record.path, record.digest, record.language, record.extractor_version, record.parse_status


_cache = _FileCache()


@lru_cache(maxsize=4)
def _layout(paths: tuple[str, ...]) -> tuple[list[str], frozenset[str]]:
    """The manifests among these paths, and the names of their folders and modules."""
    names = frozenset(re.split(r"[/.]", "/".join(paths)))
    return list(filter(imports.is_manifest, paths)), names


@lru_cache(maxsize=4)
def _import_resolver(paths: tuple[str, ...], manifests: tuple[tuple[str, bytes], ...]) -> imports.Resolver:
    return imports.resolver(paths, {path: text.decode(errors="replace") for path, text in manifests})


class Project:
    """The whole repository, whatever the query's paths and filters: they only choose among its answers."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._files: dict[str, File] = {}
        self._seen: dict[str, FileRecord] = {}
        self._by_id: dict[int, FileRecord] = {}
        self._postings: dict[tuple[str, str], set[int]] = {}
        self._defining: dict[tuple[str, str], list[File]] = {}

    @cached_property
    def records(self) -> dict[str, FileRecord]:
        return {record.path: record for record in self.source.snapshot.files()}

    @cached_property
    def whole(self) -> Source:
        query = replace(self.source.query, languages=(), globs=(), kinds=())
        return replace(self.source, query=query, prefixes=())

    @cached_property
    def module_names(self) -> frozenset[str]:
        return _layout(tuple(self.records))[1]

    @cached_property
    def resolve_import(self) -> imports.Resolver:
        paths = tuple(self.records)
        manifests = {self.records[path].id: path for path in _layout(paths)[0]}
        texts = sorted((manifests[file], text) for file, text in self.source.snapshot.texts(list(manifests)))
        return _import_resolver(paths, tuple(texts))

    def files_named(self, text: str) -> set[str]:
        """The files that `text` is the path of, or the end of the path of."""
        if "\0" in text or (language_of(text) == "text" and "." not in text):
            return set()
        path = real_path(text) if os.path.isabs(text) else os.path.normpath(text)
        path = path.replace(os.sep, "/").removeprefix(self.source.root.replace(os.sep, "/") + "/")
        return {path} if path in self.records else {other for other in self.records if other.endswith(f"/{path}")}

    def is_wanted(self, file: File) -> bool:
        return self.source.wanted(file.record)

    def current(self, file: File) -> FileRecord:
        return self._seen[file.path]

    def imported_paths(self, importer: File, module: str) -> tuple[str, ...]:
        return tuple(self.resolve_import(importer.path, importer.language, module))

    def file(self, path: str) -> File | None:
        """None if it was skipped."""
        return self._files.get(path) or next(iter(self.load([self.records[path]])), None)

    def load(self, records: Iterable[FileRecord]) -> list[File]:
        """They are kept to the end of the query, so that each declaration stays one object."""
        return [self._files.setdefault(file.path, file) for file in self.stream(list(records))]

    def stream(self, records: Sequence[FileRecord]) -> Iterator[File]:
        """For a pass over what may be every file: these are not kept."""
        for start in range(0, len(records), _BATCH):
            cancellation.check()
            batch = {record.id: record for record in records[start : start + _BATCH] if not record.skipped}
            self._seen |= {record.path: record for record in batch.values()}
            files = {key: self._files.get(record.path) or _cache.get(record) for key, record in batch.items()}

            missing = [key for key, file in files.items() if file is None]
            facts = self.source.snapshot.facts(missing) if missing else {}
            for key, text in self.source.snapshot.texts(missing) if missing else ():
                files[key] = _cache.add(batch[key], File(batch[key], text, facts[key]))
            yield from filter(None, files.values())

    def mentioning(self, *names: str) -> list[FileRecord]:
        """The files that may hold all of these names, in path order."""
        found = [self._with("body", term) for name in names for term in terms(name).split()[:1]]
        return (
            self._records(set.intersection(*found))
            if found
            else [one for one in self.records.values() if not one.skipped]
        )

    def holding(self, name: str, family: str) -> list[File]:
        """The parsed files of a family of languages whose text holds the name."""
        word = name.encode(errors="replace")
        return [file for file in self.load(_of_family(self.mentioning(name), family)) if file.holds(word)]

    def definers(self, name: str) -> list[FileRecord]:
        """The files that have a symbol of this name, or of its lower case."""
        return self._records(self._with("defines", name_term(name)) | self._with("defines", name_term(name).lower()))

    def defining(self, name: str, family: str) -> list[File]:
        if (name, family) not in self._defining:
            self._defining[name, family] = self.load(_of_family(self.definers(name), family))
        return self._defining[name, family]

    def _with(self, field: str, term: str) -> set[int]:
        if (field, term) not in self._postings:
            keywords = self.source.snapshot.keywords
            self._postings[field, term] = keywords.files_with("body" if field == "body" else "defines", term)
        return self._postings[field, term]

    def _records(self, files: set[int]) -> list[FileRecord]:
        self._by_id |= self.source.snapshot.records([file for file in files if file not in self._by_id])
        return sorted(self._by_id[file] for file in files if file in self._by_id)


def _of_family(records: list[FileRecord], family: str) -> list[FileRecord]:
    return [
        record for record in records if imports.family_of(record.language) == family and has_grammar(record.language)
    ]
