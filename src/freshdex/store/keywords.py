"""The keyword index. It is derived: it stores the version of the records that it holds, and catches up from there."""

import math
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

import tantivy
from tantivy import Document, Occur, Query

from freshdex.core.errors import FreshdexError
from freshdex.core.terms import path_terms
from freshdex.languages.roles import ROLES
from freshdex.store import Damaged, Snapshot, Version

_VERSION_FILE = 0  # the file id of the one document that holds the version
_HEAP_BYTES, _MIN_HEAP_BYTES = 40_000_000, 15_000_000
_MAX_IN_MEMORY = 2000  # new chunks and removed files
_SCHEMA = (
    tantivy.SchemaBuilder()
    .add_unsigned_field("id", fast=True)
    .add_unsigned_field("file", indexed=True, fast=True)
    .add_unsigned_field("generation", fast=True)
    .add_text_field("body", tokenizer_name="whitespace", index_option="position")
    .add_text_field("role", tokenizer_name="raw", index_option="basic")
    .add_text_field("defines", tokenizer_name="whitespace", index_option="basic")
    .build()
)


class DamagedKeywords(Damaged):
    def __init__(self) -> None:
        super().__init__("The keyword index")


def idf(frequency: int, size: int) -> float:
    return math.log(1 + (size - frequency + 0.5) / (frequency + 0.5))


class _Part(NamedTuple):
    """A tantivy index at one moment."""

    searcher: tantivy.Searcher
    removed: Sequence[int] = ()  # the files that it still holds, and that no search may find

    @property
    def version(self) -> Version | None:
        marker = Query.term_query(_SCHEMA, "file", _VERSION_FILE)
        numbers = [*self.scored("generation", marker, 1), *self.scored("id", marker, 1)]
        return Version(*numbers) if numbers else None

    def count_chunks(self) -> int:
        return max(self.searcher.num_docs - self.count_removed(Query.all_query()) - 1, 0)

    def count_removed(self, query: Query) -> int:
        if not self.removed:
            return 0
        try:
            return int(self.searcher.search(_within(query, self.removed), 1, count=True).count)  # type: ignore[attr-defined]
        except ValueError as error:
            raise DamagedKeywords from error

    def scored(self, field: str, query: Query, limit: int) -> dict[int, float]:
        """That field of the best documents, with their scores."""
        if self.removed:
            query = Query.boolean_query([(Occur.Must, query), (Occur.MustNot, _of_files(self.removed))])
        try:
            # tantivy allocates for the whole limit, and aborts the process if it cannot.
            hits = self.searcher.search(query, min(limit, self.searcher.num_docs) + 1, count=False).hits[:limit]
            values = self.searcher.fast_field_values(field, [address for _, address in hits])
        except ValueError as error:
            raise DamagedKeywords from error
        return {int(value or 0): score for value, (score, _) in zip(values, hits, strict=True)}


class Keywords:
    """The index at one version. Queries are built from terms, so a user's text is never syntax.

    Its parts are the index on the disk and, just after a save, one in memory. A limit applies to each.
    """

    def __init__(self, *parts: _Part) -> None:
        self._parts = parts
        self._doc_freqs = [lru_cache(10_000)(part.searcher.doc_freq) for part in parts]  # a query asks several times
        self.size = sum(part.count_chunks() for part in parts)
        self.version = parts[-1].version

    def frequency(self, term: str) -> int:
        return min(self._document_count("body", term), self.size)

    def count(self, role: str) -> int:
        return self._document_count("role", role)

    def top(
        self,
        words: Sequence[Mapping[str, float]],
        files: Sequence[int] | None,
        limit: int,
        roles: Sequence[str] = (),
    ) -> dict[int, float]:
        """The best chunks by BM25. Each word is some weighted terms, of which the one that scores best counts.

        A term's weight replaces its rarity here, so scores compare between indexes.
        """
        scores: dict[int, float] = {}
        for number, part in enumerate(self._parts):
            scores |= part.scored("id", _within(self._in_roles(self._any_word(number, words), roles), files), limit)
        return scores

    def with_phrases(
        self,
        phrases: Iterable[Sequence[str]],
        files: Sequence[int] | None,
        limit: int,
        roles: Sequence[str] = (),
        *,
        slop: int = 0,
        least: int = 1,
    ) -> list[int]:
        """The best chunks that hold at least so many of these runs of terms, with up to `slop` others inside each."""
        runs = [
            Query.phrase_query(_SCHEMA, "body", list(run), slop) if run[1:] else Query.term_query(_SCHEMA, "body", *run)
            for run in phrases
        ]
        query = Query.boolean_query([(Occur.Should, run) for run in runs], least)
        return self._find("id", _within(self._in_roles(query, roles), files), limit)

    def matching(self, pattern: str, limit: int) -> list[int]:
        """Chunks with a term that the whole of this regular expression matches."""
        return self._find("id", Query.regex_query(_SCHEMA, "body", pattern), limit)

    def defining(self, names: Sequence[str], files: Sequence[int] | None, limit: int) -> list[int]:
        """Chunks that define any of the names, the rarest name first."""
        clauses = [(Occur.Should, Query.term_query(_SCHEMA, "defines", name, "basic")) for name in names]
        return self._find("id", _within(Query.boolean_query(clauses), files), limit)

    def nearly_defining(self, name: str, limit: int) -> list[int]:
        """Chunks that define a name within two typing errors of this one, the nearest first."""
        clauses = [(Occur.Should, Query.fuzzy_term_query(_SCHEMA, "defines", name, errors)) for errors in (1, 2)]
        return self._find("id", Query.boolean_query(clauses), limit)

    def files_with(self, field: Literal["body", "defines"], term: str) -> set[int]:
        query = Query.term_query(_SCHEMA, field, term, "basic")
        return set(self._find("file", query, self._document_count(field, term)))

    def _in_roles(self, query: Query, roles: Sequence[str]) -> Query:
        unwanted = [role for role in ROLES if roles and role not in roles and self.count(role)]
        exclusions = [(Occur.MustNot, Query.term_query(_SCHEMA, "role", role, "basic")) for role in unwanted]
        return Query.boolean_query([(Occur.Must, query), *exclusions]) if exclusions else query

    def _any_word(self, part: int, words: Sequence[Mapping[str, float]]) -> Query:
        size = self._parts[part].searcher.num_docs

        def weighted(word: Mapping[str, float]) -> Iterator[Query]:
            for term, weight in word.items():
                if frequency := self._count_in(part, "body", term):
                    rarity = idf(min(frequency, size - 1), size)
                    yield Query.boost_query(Query.term_query(_SCHEMA, "body", term, "freq"), weight / rarity)

        by_word = [list(weighted(word)) for word in words]
        clauses = [Query.disjunction_max_query(terms) if terms[1:] else terms[0] for terms in by_word if terms]
        return Query.boolean_query([(Occur.Should, clause) for clause in clauses])

    def _document_count(self, field: str, term: str) -> int:
        total = 0
        for number, part in enumerate(self._parts):
            total += (count := self._count_in(number, field, term))
            if count and part.removed:
                total -= part.count_removed(Query.term_query(_SCHEMA, field, term, "basic"))
        return total

    def _count_in(self, part: int, field: str, term: str) -> int:
        try:
            return self._doc_freqs[part](field, term)
        except ValueError as error:
            raise DamagedKeywords from error

    def _find(self, field: str, query: Query, limit: int) -> list[int]:
        scores = {value: score for part in self._parts for value, score in part.scored(field, query, limit).items()}
        return sorted(scores, key=scores.__getitem__, reverse=True)


def _of_files(files: Sequence[int]) -> Query:
    return Query.term_set_query(_SCHEMA, "file", list(files))


def _within(query: Query, files: Sequence[int] | None) -> Query:
    if files is None:
        return query
    return Query.boolean_query([(Occur.Must, query), (Occur.Must, Query.const_score_query(_of_files(files), 0.0))])


def _commit_changes(writer: tantivy.IndexWriter, records: Snapshot, last_chunk: int, removed: Iterable[int]) -> None:
    """Takes an index whose last chunk is this one to the records' version."""
    for file in [_VERSION_FILE, *removed]:
        writer.delete_documents_by_query(Query.term_query(_SCHEMA, "file", file))

    for chunk, path, role in records.chunks_after(last_chunk):
        document = Document()
        document.add_unsigned("id", chunk.id)
        document.add_unsigned("file", chunk.file)
        document.add_text("body", f"{chunk.terms} {path_terms(path)}")
        document.add_text("role", role)
        document.add_text("defines", f"{chunk.types} {chunk.names}")
        writer.add_document(document)

    marker = {"file": _VERSION_FILE, "generation": records.version.generation, "id": records.version.last_chunk}
    writer.add_document(Document.from_dict(marker, _SCHEMA))
    writer.commit()


class _InMemory:
    """The chunks that are newer than the index on the disk. A commit there waits for the disk several times."""

    def __init__(self, version: Version) -> None:
        self._index = tantivy.Index(_SCHEMA)
        self._index.config_reader("manual")
        self._writer = self._index.writer(_MIN_HEAP_BYTES, 1)
        self._version = version

    def follow(self, records: Snapshot) -> _Part:
        removed = [file for _, file in records.removed_since(self._version.generation) or ()]
        _commit_changes(self._writer, records, self._version.last_chunk, removed)
        self._version = records.version
        self._index.reload()
        return _Part(self._index.searcher())


class KeywordIndex:
    """The files of one keyword index. The caller allows one writing thread, of one process.

    Others may `read` at the same time only while it saves what is in memory.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._index: tantivy.Index | None = None
        self._writer: tantivy.IndexWriter | None = None
        self._in_memory: _InMemory | None = None
        self._on_disk: _Part | None = None
        self._keywords: Keywords | None = None

    @property
    def is_unsaved(self) -> bool:
        return self._in_memory is not None

    def read(self, wanted: Version) -> Keywords:
        """The index at that version if it is there yet, else as it is. One that cannot be read is empty."""
        keywords = self._keywords
        return keywords if keywords and keywords.version == wanted else self._reload()

    def follow(self, records: Snapshot, *, in_memory: bool = False) -> None:
        """Brings the index up to these records. With `in_memory`, a small change is not saved yet."""
        if not (self._in_memory or (self._on_disk and self._on_disk.version == records.version)):
            self._reload()  # another process may have written it
        saved = self._on_disk.version if self._on_disk else None
        if saved == records.version:
            return

        removals = records.removed_since(saved.generation) if saved else None
        if saved is None or removals is None:  # too far behind to catch up
            self.discard()
        last_chunk = saved.last_chunk if saved and removals is not None else 0
        removed = [file for _, file in removals or ()]

        is_small = records.version.last_chunk - last_chunk + len(removed) <= _MAX_IN_MEMORY
        if in_memory and is_small and saved and self._on_disk:
            recent = self._in_memory or _InMemory(saved)
            self._in_memory = None  # so that it is dropped if the next step fails
            self._keywords = Keywords(self._on_disk._replace(removed=removed), recent.follow(records))
            self._in_memory = recent
        else:
            self._in_memory = None
            with self._writing() as writer:
                _commit_changes(writer, records, last_chunk, removed)
            self._reload()

    def release(self) -> None:
        """Lets merges finish, and frees the index for another process to write."""
        writer, self._writer, self._in_memory = self._writer, None, None
        if writer:
            with suppress(ValueError):  # a merge that failed has lost nothing
                writer.wait_merging_threads()

    def close(self) -> None:
        """Unmaps the files, which Windows cannot delete until then. The next use opens them again."""
        if not self._writer and not self._in_memory:
            self._index = self._on_disk = self._keywords = None

    def discard(self) -> None:
        self.release()
        self.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _reload(self) -> Keywords:
        try:
            if self._open().schema != _SCHEMA:
                raise DamagedKeywords
            self._open().reload()
            self._on_disk = _Part(self._open().searcher())
            keywords = Keywords(self._on_disk)
        except (ValueError, OSError, Damaged):
            self._index = self._on_disk = None
            keywords = Keywords(_Part(tantivy.Index(_SCHEMA).searcher()))
        self._keywords = keywords
        return keywords

    def _open(self, create: bool = False) -> tantivy.Index:
        if self._index is None:
            if create:
                self._folder.mkdir(parents=True, exist_ok=True)
            index = tantivy.Index(_SCHEMA, str(self._folder)) if create else tantivy.Index.open(str(self._folder))
            index.config_reader("manual")
            self._index = index
        return self._index

    @contextmanager
    def _writing(self) -> Iterator[tantivy.IndexWriter]:
        try:
            self._writer = self._writer or self._open(create=True).writer(_HEAP_BYTES, 1)
            yield self._writer
        except (ValueError, OSError) as error:
            self.discard()
            message = f"Cannot write the keyword index in {self._folder}: {error}. Free some disk space and try again."
            raise FreshdexError("storage", message) from error
        except BaseException:
            self.release()  # drops what was added and not committed
            raise
