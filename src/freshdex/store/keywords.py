"""The keyword index. It is derived: it stores the version of the records that it holds, and catches up from there."""

import math
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Literal

import tantivy
from tantivy import Document, Occur, Query

from freshdex.core.errors import FreshdexError
from freshdex.core.terms import path_terms
from freshdex.languages.roles import ROLES
from freshdex.store import Damaged, Snapshot, Version

_VERSION_FILE = 0  # the file id of the one document that holds the version
_HEAP_BYTES = 40_000_000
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


class Keywords:
    """The index at one version. Queries are built from terms, so a user's text is never syntax."""

    def __init__(self, searcher: tantivy.Searcher) -> None:
        self._searcher = searcher
        self._doc_freq = lru_cache(10_000)(searcher.doc_freq)  # one query asks for a term several times
        self.size = max(searcher.num_docs - 1, 0)

        marker = Query.term_query(_SCHEMA, "file", _VERSION_FILE)
        numbers = self._find("generation", marker, 1) + self._find("id", marker, 1)
        self.version = Version(*numbers) if numbers else None

    def frequency(self, term: str) -> int:
        return min(self._document_count("body", term), self.size)

    def count(self, role: str) -> int:
        return self._document_count("role", role)

    def top(
        self,
        words: Iterable[Mapping[str, float]],
        files: Sequence[int] | None,
        limit: int,
        roles: Sequence[str] = (),
    ) -> dict[int, float]:
        """The best chunks by BM25. Each word is some weighted terms, of which the one that scores best counts.

        A term's weight replaces its rarity here, so scores compare between indexes.
        """
        by_word = [[self._weighted(*pair) for pair in word.items() if self.frequency(pair[0])] for word in words]
        clauses = [Query.disjunction_max_query(terms) if terms[1:] else terms[0] for terms in by_word if terms]
        query = Query.boolean_query([(Occur.Should, clause) for clause in clauses])
        return self._scored("id", _within(self._in_roles(query, roles), files), limit)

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

    def _weighted(self, term: str, weight: float) -> Query:
        rarity = idf(self.frequency(term), self.size + 1)
        return Query.boost_query(Query.term_query(_SCHEMA, "body", term, "freq"), weight / rarity)

    def _document_count(self, field: str, term: str) -> int:
        try:
            return self._doc_freq(field, term)
        except ValueError as error:
            raise DamagedKeywords from error

    def _find(self, field: str, query: Query, limit: int) -> list[int]:
        return list(self._scored(field, query, limit))

    def _scored(self, field: str, query: Query, limit: int) -> dict[int, float]:
        """That field of the best documents, with their scores."""
        try:
            # tantivy allocates for the whole limit, and aborts the process if it cannot.
            hits = self._searcher.search(query, min(limit, self.size) + 1, count=False).hits[:limit]
            values = self._searcher.fast_field_values(field, [address for _, address in hits])
        except ValueError as error:
            raise DamagedKeywords from error
        return {int(value or 0): score for value, (score, _) in zip(values, hits, strict=True)}


def _within(query: Query, files: Sequence[int] | None) -> Query:
    if files is None:
        return query
    in_files = Query.const_score_query(Query.term_set_query(_SCHEMA, "file", files), 0.0)
    return Query.boolean_query([(Occur.Must, query), (Occur.Must, in_files)])


class KeywordIndex:
    """The files of one keyword index. The caller allows one thread at a time, and one writing process."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._index: tantivy.Index | None = None
        self._writer: tantivy.IndexWriter | None = None
        self._keywords: Keywords | None = None

    def read(self, wanted: Version) -> Keywords:
        """The index at that version if it is there yet, else as it is. One that cannot be read is empty."""
        if self._keywords is None or self._keywords.version != wanted:
            try:
                if self._open().schema != _SCHEMA:
                    raise DamagedKeywords
                self._open().reload()
                self._keywords = Keywords(self._open().searcher())
            except (ValueError, OSError, Damaged):
                self._index, self._keywords = None, Keywords(tantivy.Index(_SCHEMA).searcher())
        return self._keywords

    def follow(self, records: Snapshot) -> None:
        """Brings the index up to these records."""
        indexed = self.read(records.version).version
        if indexed == records.version:
            return

        removed = records.removed_since(indexed.generation) if indexed else None
        if removed is None:  # too far behind to catch up
            self.discard()
        last_indexed_chunk = indexed.last_chunk if indexed and removed is not None else 0

        with self._writing() as writer:
            for file in [_VERSION_FILE, *(file for _, file in removed or ())]:
                writer.delete_documents_by_query(Query.term_query(_SCHEMA, "file", file))

            for chunk, path, role in records.chunks_after(last_indexed_chunk):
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

    def release(self) -> None:
        """Lets merges finish, and frees the index for another process to write."""
        writer, self._writer = self._writer, None
        if writer:
            with suppress(ValueError):  # a merge that failed has lost nothing
                writer.wait_merging_threads()

    def discard(self) -> None:
        self.release()
        self._index = self._keywords = None
        shutil.rmtree(self._folder, ignore_errors=True)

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
