"""The tables of one repository: every statement that reads or writes them."""

import os
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from freshdex.core.facts import Facts
from freshdex.core.records import FileRecord
from freshdex.store import (
    REMEMBERED_GENERATIONS,
    Change,
    ParseCount,
    PendingChunk,
    StoredChunk,
    Totals,
    VectorSpace,
    Version,
)
from freshdex.store.sqlite import trigrams
from freshdex.store.sqlite.database import select

# `horizon` is the oldest generation from which `removed` is complete.
# A generation starts at random, so what was derived from an earlier database is never taken for current.
SCHEMA = """
CREATE TABLE state (generation, horizon, last_chunk, files, skipped, chunks, progress, indexed_at);
INSERT INTO state VALUES (abs(random() >> 2), 0, 0, 0, 0, 0, 0.0, NULL);
UPDATE state SET horizon = generation;
CREATE TABLE files (
    path BLOB NOT NULL UNIQUE, stamp TEXT, digest BLOB, size INTEGER, language TEXT, kind TEXT, skipped TEXT,
    summary TEXT, lines INTEGER, chunks INTEGER, guess TEXT, parse_status TEXT, extractor_version INTEGER,
    role TEXT, id INTEGER PRIMARY KEY AUTOINCREMENT
);
CREATE INDEX skipped_files ON files (path) WHERE skipped != '';
CREATE TABLE signatures (file INTEGER PRIMARY KEY, bits BLOB);
CREATE TABLE facts (file INTEGER PRIMARY KEY, facts BLOB);
CREATE TABLE texts (file INTEGER PRIMARY KEY, text BLOB);
CREATE TABLE chunks (
    id INTEGER PRIMARY KEY, file INTEGER, start_line INTEGER, end_line INTEGER, start_byte INTEGER, end_byte INTEGER,
    symbol TEXT, types TEXT, names TEXT, terms TEXT, functions TEXT, card TEXT, card_key BLOB, text_key BLOB
);
CREATE INDEX chunks_by_file ON chunks (file);
CREATE TABLE removed (generation INTEGER, file INTEGER, PRIMARY KEY (generation, file)) WITHOUT ROWID;
CREATE TRIGGER file_added AFTER INSERT ON files BEGIN
    UPDATE state SET files = files + (new.skipped = ''), skipped = skipped + (new.skipped != ''),
        chunks = chunks + new.chunks;
END;
CREATE TRIGGER file_removed AFTER DELETE ON files BEGIN
    UPDATE state SET files = files - (old.skipped = ''), skipped = skipped - (old.skipped != ''),
        chunks = chunks - old.chunks;
    DELETE FROM signatures WHERE file = old.id;
    DELETE FROM facts WHERE file = old.id;
    DELETE FROM texts WHERE file = old.id;
    DELETE FROM chunks WHERE file = old.id;
    INSERT INTO removed SELECT generation, old.id FROM state;
END
"""

_CHUNK_COLUMNS = ", ".join(f"chunks.{name}" for name in StoredChunk._fields)


def _record(row: Any) -> FileRecord:
    return FileRecord(os.fsdecode(row[0]), *row[1:])


def cache_keys_in(path: Path) -> Iterator[list[bytes]]:
    """All the cache keys in a records file, a few thousand at a time. Every format has these three columns."""
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", timeout=30, uri=True)) as db:
        for sql in ("SELECT card_key, text_key FROM chunks", "SELECT digest FROM files"):
            cursor = db.execute(sql)
            while rows := cursor.fetchmany(5000):
                yield [key for row in rows for key in row]


class Records:
    """One repository, in one open transaction."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.version = Version(*db.execute("SELECT generation, last_chunk FROM state").fetchone())

    def totals(self) -> Totals:
        return Totals(*self._db.execute("SELECT files, skipped, chunks, progress, indexed_at FROM state").fetchone())

    def files(self, under: Sequence[str] = ()) -> list[FileRecord]:
        return [_record(row) for row in sorted(set(self._files_under("*", under)))]

    def skipped(self) -> list[FileRecord]:
        return list(map(_record, self._db.execute("SELECT * FROM files WHERE skipped != '' ORDER BY path")))

    def parse_counts(self) -> list[ParseCount]:
        sql = "SELECT language, role, parse_status, count(*) FROM files WHERE skipped = '' GROUP BY 1, 2, 3"
        return list(map(ParseCount._make, self._db.execute(sql)))

    def paths(self, under: Sequence[str]) -> Iterator[tuple[int, str]]:
        return ((file, os.fsdecode(path)) for file, path in self._files_under("id, path", under))

    def has(self, path: str) -> bool:
        return any(self._files_under("1", [path]))

    def records_at(self, paths: Sequence[str]) -> dict[str, FileRecord]:
        rows = select(self._db, "SELECT * FROM files WHERE path IN ({})", [os.fsencode(path) for path in paths])
        return {record.path: record for record in map(_record, rows)}

    def records(self, files: Sequence[int]) -> dict[int, FileRecord]:
        return {row[-1]: _record(row) for row in select(self._db, "SELECT * FROM files WHERE id IN ({})", files)}

    def texts(self, files: Sequence[int]) -> Iterator[tuple[int, bytes]]:
        return select(self._db, "SELECT file, text FROM texts WHERE file IN ({})", sorted(files))

    def signatures_after(self, file: int) -> trigrams.Signatures:
        return trigrams.Signatures(self._db.execute("SELECT file, bits FROM signatures WHERE file > ?", (file,)))

    def excerpt(self, chunk: StoredChunk) -> bytes:
        with self._db.blobopen("texts", "text", chunk.file, readonly=True) as text:
            text.seek(chunk.start_byte)
            return text.read(chunk.end_byte - chunk.start_byte)

    def facts(self, files: Sequence[int]) -> dict[int, Facts]:
        rows = select(self._db, "SELECT file, facts FROM facts WHERE file IN ({})", files)
        return {file: Facts(encoded) for file, encoded in rows}

    def chunks(self, ids: Sequence[int]) -> list[StoredChunk]:
        return list(
            map(StoredChunk._make, select(self._db, f"SELECT {_CHUNK_COLUMNS} FROM chunks WHERE id IN ({{}})", ids))
        )

    def chunks_of(self, file: int) -> list[StoredChunk]:
        rows = self._db.execute(f"SELECT {_CHUNK_COLUMNS} FROM chunks WHERE file = ? ORDER BY id", (file,))
        return list(map(StoredChunk._make, rows))

    def chunks_after(self, chunk: int) -> Iterator[tuple[StoredChunk, str, str]]:
        for row in self._chunks_after(f"{_CHUNK_COLUMNS}, path, role", chunk):
            yield StoredChunk._make(row[:-2]), os.fsdecode(row[-2]), row[-1]

    def keys_after(
        self, chunk: int, space: VectorSpace, step: int
    ) -> Iterator[list[tuple[int, int, str, bytes, bytes]]]:
        """(chunk, file, role, key, path) for the chunks with a higher id, `step` at a time."""
        rows = self._chunks_after(f"chunks.id, file, role, {space.key_column}, path", chunk)
        return iter(lambda: rows.fetchmany(step), [])

    def removed_since(self, generation: int) -> list[tuple[int, int]] | None:
        (horizon,) = self._db.execute("SELECT horizon FROM state").fetchone()
        if not horizon <= generation <= self.version.generation:
            return None
        return self._db.execute("SELECT generation, file FROM removed WHERE generation > ?", (generation,)).fetchall()

    def pending_chunks(self, ids: Sequence[int], space: VectorSpace) -> Iterator[PendingChunk]:
        path_column = "(SELECT path FROM files WHERE files.id = file)"
        sql = (
            f"SELECT {space.key_column}, {path_column}, card_key, card, {_CHUNK_COLUMNS} FROM chunks WHERE id IN ({{}})"
        )
        for key, path, card_key, card, *rest in list(select(self._db, sql, ids)):
            chunk = StoredChunk._make(rest)
            yield PendingChunk(
                key, os.fsdecode(path), card, chunk.symbol, b"" if key == card_key else self.excerpt(chunk)
            )

    def cache_keys(self, files: Sequence[int]) -> list[bytes]:
        """Every key under which the cache may hold something for these files."""
        pairs = select(self._db, "SELECT card_key, text_key FROM chunks WHERE file IN ({})", files)
        return [key for pair in pairs for key in pair] + [record.digest for record in self.records(files).values()]

    def write(
        self, changes: Sequence[Change], removed: Sequence[str], stamps: Mapping[str, str], progress: float
    ) -> None:
        db = self._db
        last_chunk = self.version.last_chunk
        if changes or removed:
            db.execute(
                "UPDATE state SET generation = generation + 1, horizon = max(horizon, generation + 1 - ?)",
                (REMEMBERED_GENERATIONS,),
            )
            db.execute("DELETE FROM removed WHERE generation <= (SELECT horizon FROM state)")

        old_paths = [*removed, *(change.record.path for change in changes)]
        db.executemany("DELETE FROM files WHERE path = ?", [(os.fsencode(path),) for path in old_paths])

        (file,) = db.execute("SELECT coalesce(max(seq), 0) FROM sqlite_sequence").fetchone()
        files, signatures, facts, texts, chunks = [], [], [], [], []
        for record, parsed in changes:
            file += 1
            files.append((os.fsencode(record.path), *record[1:-1], file))
            if parsed:
                signatures.append((file, trigrams.signature(parsed.text)))
                facts.append((file, parsed.facts.encoded))
                texts.append((file, parsed.text))
                chunks += [(chunk_id, file, *chunk) for chunk_id, chunk in enumerate(parsed.chunks, last_chunk + 1)]
                last_chunk += len(parsed.chunks)

        tables: dict[str, Sequence[Any]] = {
            "files": files,
            "signatures": signatures,
            "facts": facts,
            "texts": texts,
            "chunks": chunks,
        }
        for table, rows in tables.items():
            if rows:
                db.executemany(f"INSERT INTO {table} VALUES ({','.join('?' * len(rows[0]))})", rows)

        db.executemany(
            "UPDATE files SET stamp = ? WHERE path = ?", [(stamp, os.fsencode(path)) for path, stamp in stamps.items()]
        )
        db.execute(
            "UPDATE state SET last_chunk = ?, progress = ?, indexed_at = coalesce(?, indexed_at)",
            (last_chunk, progress, time.time() if progress == 1 else None),
        )

    def _chunks_after(self, columns: str, chunk: int) -> sqlite3.Cursor:
        sql = f"SELECT {columns} FROM chunks CROSS JOIN files ON files.id = file WHERE chunks.id > ? ORDER BY chunks.id"
        return self._db.execute(sql, (chunk,))

    def _files_under(self, columns: str, under: Sequence[str]) -> Iterator[Any]:
        if not under or "" in under:
            yield from self._db.execute(f"SELECT {columns} FROM files")
            return
        # "0" is the byte after "/", so the range holds src/x and not src-old.
        sql = f"SELECT {columns} FROM files WHERE path = ? OR (path > ? AND path < ?)"
        for path in map(os.fsencode, under):
            yield from self._db.execute(sql, (path, path + b"/", path + b"0"))
