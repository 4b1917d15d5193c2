"""One repository's rows: every statement that reads or writes its files and chunks."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from freshdex.core.facts import Facts
from freshdex.core.records import INDEX_FORMAT, FileRecord
from freshdex.languages.roles import ROLES
from freshdex.store import REMEMBERED_GENERATIONS, Change, ParseCount, StoredChunk, Totals, Version
from freshdex.store.postgres.database import Session, pack, unpack
from freshdex.store.postgres.schema import KEYED_TABLES, PATH_PREFIX_BYTES

_PAGE_ROWS = 5000
_TEXT_BYTES = 8 << 20  # fetched at a time

_FILE_COLUMNS = ", ".join(FileRecord._fields)
_CHUNK_COLUMNS = ", ".join(StoredChunk._fields)
_PATH_PREFIX = f"substr(path, 1, {PATH_PREFIX_BYTES})"


class State(NamedTuple):
    """A repository's row. The defaults are those of one that has none yet."""

    key: str
    id: int = 0
    format: int = INDEX_FORMAT
    generation: int = 0
    last_chunk: int = 0
    last_file: int = 0
    files: int = 0
    skipped: int = 0
    chunks: int = 0
    progress: float = 0.0
    indexed_at: float | None = None
    name: str = ""
    url: str = ""  # may hold a credential
    branch: str = ""
    commit: str = ""  # the last that was applied completely
    applying: str = ""  # a commit that is half applied
    clone: str = ""  # the node whose clone the stamps describe
    recipe: str = ""  # a digest of the settings that `commit` was indexed with
    allow_remote: bool = True
    asked: int = 0  # requests to fetch now are numbered: the last one made, the last one forced, the last one done
    forced: int = 0
    served: int = 0
    notes: Sequence[str] = ()
    error: str = ""
    model_error: str = ""
    age: float = 0.0  # seconds since the last fetch, by the database's clock


def states(session: Session, condition: str, *values: Any) -> list[State]:
    columns = f"{', '.join(State._fields[:-1])}, extract(epoch FROM now() - fetched_at)::float8"
    matching = list(map(State._make, session.rows(f"SELECT {columns} FROM repositories WHERE {condition}", *values)))
    session.cache.update({("state", state.key): state for state in matching})
    return matching


def state_of(session: Session, key: str) -> State:
    return session.cache.get(("state", key)) or next(iter(states(session, "key = %s", key)), State(key))


def empty(session: Session, repo: int) -> None:
    """Deletes a repository's records, and asks for new ones. Its ids go on growing from where they were."""
    session.rows(
        "UPDATE repositories SET format = %s, generation = 0, files = 0, skipped = 0, chunks = 0, progress = 0,"
        " indexed_at = NULL, commit = '', applying = '', asked = asked + 1 WHERE id = %s",
        INDEX_FORMAT,
        repo,
    )
    for table in KEYED_TABLES:
        session.rows(f"DELETE FROM {table} WHERE repo = %s", repo)


def _record(row: Any) -> FileRecord:
    return FileRecord._make((os.fsdecode(row[0]), *row[1:6], unpack(row[6]), unpack(row[7]), *row[8:]))


def _chunk(row: Any) -> StoredChunk:
    return StoredChunk._make((*row[:6], *map(unpack, row[6:11])))


class Records:
    """One repository, in one open transaction."""

    def __init__(self, session: Session, state: State) -> None:
        self.session, self.state = session, state
        self.version = Version(state.generation, state.last_chunk)

    def totals(self) -> Totals:
        state = self.state
        return Totals(state.files, state.skipped, state.chunks, state.progress, state.indexed_at)

    def files(self, under: Sequence[str] = ()) -> list[FileRecord]:
        return [_record(row) for row in sorted(set(self._files_under(_FILE_COLUMNS, under)))]

    def skipped(self) -> list[FileRecord]:
        sql = f"SELECT {_FILE_COLUMNS} FROM files WHERE repo = %s::int AND skipped != '' ORDER BY path"
        return list(map(_record, self.session.rows(sql, self.state.id)))

    def parse_counts(self) -> list[ParseCount]:
        sql = "SELECT language, role, parse_status, count(*) FROM files WHERE repo = %s::int AND skipped = ''"
        return list(map(ParseCount._make, self.session.rows(f"{sql} GROUP BY 1, 2, 3", self.state.id)))

    def paths(self, under: Sequence[str]) -> list[tuple[int, str]]:
        return [(file, os.fsdecode(path)) for file, path in self._files_under("id, path", under)]

    def has(self, path: str) -> bool:
        return any(self._files_under("true", [path], "LIMIT 1"))

    def records_at(self, paths: Sequence[str]) -> dict[str, FileRecord]:
        return {record.path: record for record in map(_record, self._files_at(_FILE_COLUMNS, paths))}

    def records(self, files: Sequence[int]) -> dict[int, FileRecord]:
        return {row[-1]: _record(row) for row in self._rows_by_id(_FILE_COLUMNS, "files", "id", files)}

    def texts(self, files: Sequence[int]) -> Iterator[tuple[int, bytes]]:
        sizes = self._rows_by_id("id, size", "files", "id", files) if len(files) > 1 else [(file, 0) for file in files]
        batch, batch_bytes = [], 0
        for file, size in sizes:
            batch.append(file)
            if (batch_bytes := batch_bytes + size) > _TEXT_BYTES:
                yield from self._rows_by_id("file, text", "contents", "file", batch)
                batch, batch_bytes = [], 0
        yield from self._rows_by_id("file, text", "contents", "file", batch)

    def excerpt(self, chunk: StoredChunk) -> bytes:
        sql = "SELECT substr(text, %s::int, %s::int) FROM contents WHERE repo = %s::int AND file = %s::bigint"
        size = chunk.end_byte - chunk.start_byte
        return bytes(self.session.rows(sql, chunk.start_byte + 1, size, self.state.id, chunk.file)[0][0])

    def facts(self, files: Sequence[int]) -> dict[int, Facts]:
        rows = self._rows_by_id("file, facts", "contents", "file", files)
        return {file: Facts(encoded) for file, encoded in rows}

    def chunks(self, ids: Sequence[int]) -> list[StoredChunk]:
        return list(map(_chunk, self._rows_by_id(_CHUNK_COLUMNS, "chunks", "id", ids)))

    def chunks_of(self, file: int) -> list[StoredChunk]:
        spans = self._rows_by_id("first_chunk, chunks", "files", "id", [file])
        return sorted(self.chunks([chunk for first, count in spans for chunk in range(first, first + count)]))

    def chunks_after(self, chunk: int) -> Iterator[tuple[StoredChunk, str, str]]:
        sql = f"SELECT {_CHUNK_COLUMNS} FROM chunks WHERE repo = %s AND id > %s ORDER BY id LIMIT {_PAGE_ROWS}"
        while page := list(map(_chunk, self.session.rows(sql, self.state.id, chunk))):
            records = self.records(list({stored.file for stored in page}))
            yield from ((stored, records[stored.file].path, records[stored.file].role) for stored in page)
            chunk = page[-1].id

    def removed_since(self, generation: int) -> list[tuple[int, int]] | None:
        sql = "SELECT generation, removed FROM generations WHERE repo = %s AND generation >= %s ORDER BY generation"
        rows = self.session.rows(sql, self.state.id, generation)
        if not rows or rows[0][0] != generation:
            return None if generation != self.version.generation else []
        return [(later, file) for later, files in rows[1:] for file in files]

    def write(
        self, changes: Sequence[Change], removed: Sequence[str], stamps: Mapping[str, str], progress: float
    ) -> None:
        state = self.state
        if changes or removed:
            paths = [*removed, *(change.record.path for change in changes)]
            old_rows = self._files_at("path, id, first_chunk, chunks, skipped", paths)
            state = self._insert(self._delete(old_rows), changes)
            # The clock makes a generation unlike any that was lost in a restore or a failover, whose ids come again.
            state = state._replace(generation=max(state.generation + 1, time.time_ns() // 1000))
            self._log_generation(state.generation, [row[1] for row in old_rows])
        self.restamp(stamps)

        state = state._replace(progress=progress, indexed_at=time.time() if progress == 1 else state.indexed_at)
        columns = ("generation", "last_chunk", "last_file", "files", "skipped", "chunks", "progress", "indexed_at")
        sql = f"UPDATE repositories SET {', '.join(f'{column} = %s' for column in columns)} WHERE id = %s"
        self.session.rows(sql, *(getattr(state, column) for column in columns), state.id)

    def restamp(self, stamps: Mapping[str, str]) -> None:
        if rows := [
            (stamps[os.fsdecode(path)], self.state.id, file) for path, file in self._files_at("path, id", [*stamps])
        ]:
            self.session.connection.cursor().executemany(
                "UPDATE files SET stamp = %s WHERE repo = %s AND id = %s", rows
            )

    def _delete(self, old_rows: list[Any]) -> State:
        state, files = self.state, [row[1] for row in old_rows]
        chunks = [chunk for _, _, first, count, _ in old_rows for chunk in range(first, first + count)]
        for table, column, ids in (("files", "id", files), ("contents", "file", files), ("chunks", "id", chunks)):
            if ids:
                sql = f"DELETE FROM {table} WHERE repo = %s AND {column} = ANY(%s::bigint[])"
                self.session.rows(sql, state.id, ids)

        skipped = sum(1 for *_, reason in old_rows if reason)
        return state._replace(
            files=state.files - len(old_rows) + skipped,
            skipped=state.skipped - skipped,
            chunks=state.chunks - len(chunks),
        )

    def _insert(self, state: State, changes: Sequence[Change]) -> State:
        """A file's chunks take consecutive ids, so its record is all the index that they need."""
        files, contents, chunks = [], [], list[tuple[Any, ...]]()
        for file, (record, parsed) in enumerate(changes, state.last_file + 1):
            first_chunk = state.last_chunk + len(chunks) + 1
            files.append(
                (
                    state.id,
                    file,
                    first_chunk,
                    record.size,
                    record.lines,
                    len(parsed.chunks) if parsed else 0,
                    os.fsencode(record.path),
                    record.stamp,
                    record.digest,
                    record.language,
                    record.kind,
                    pack(record.skipped),
                    pack(record.summary),
                    record.guess,
                    record.parse_status,
                    record.extractor_version,
                    record.role,
                )
            )
            if parsed:
                contents.append((state.id, file, parsed.text, parsed.facts.encoded))
                urgency = ROLES.index(record.role)
                chunks += [
                    (
                        state.id,
                        urgency,
                        chunk_id,
                        file,
                        *chunk[:4],
                        chunk.card_key,
                        chunk.text_key,
                        *map(pack, (chunk.symbol, chunk.types, chunk.names, chunk.terms, chunk.card, chunk.functions)),
                    )
                    for chunk_id, chunk in enumerate(parsed.chunks, first_chunk)
                ]

        self.session.copy(
            "files", "int4 int8 int8 int8 int4 int4 bytea text bytea text text bytea bytea text text int8 text", files
        )
        self.session.copy("contents", "int4 int8 bytea bytea", contents)
        self.session.copy("chunks", "int4 int4 int8 int8" + " int4" * 4 + " bytea" * 8, chunks)

        skipped = sum(1 for change in changes if change.record.skipped)
        return state._replace(
            last_file=state.last_file + len(files),
            last_chunk=state.last_chunk + len(chunks),
            files=state.files + len(files) - skipped,
            skipped=state.skipped + skipped,
            chunks=state.chunks + len(chunks),
        )

    def _log_generation(self, generation: int, removed: list[int]) -> None:
        repo = self.state.id
        self.session.rows("INSERT INTO generations VALUES (%s, %s, %s::bigint[])", repo, generation, removed)
        oldest = "SELECT generation FROM generations WHERE repo = %s ORDER BY generation DESC OFFSET %s LIMIT 1"
        sql = f"DELETE FROM generations WHERE repo = %s AND generation < ({oldest})"
        self.session.rows(sql, repo, repo, REMEMBERED_GENERATIONS)

    def _rows_by_id(self, columns: str, table: str, column: str, ids: Sequence[int]) -> list[Any]:
        sql = f"SELECT {columns} FROM {table} WHERE repo = %s::int AND {column} = ANY(%s::bigint[])"
        return self.session.rows(sql, self.state.id, list(map(int, ids))) if len(ids) else []

    def _files_at(self, columns: str, paths: Sequence[str]) -> list[Any]:
        """The rows of these paths. `columns` begins with the path."""
        wanted = set(map(os.fsencode, paths))
        sql = f"SELECT {columns} FROM files WHERE repo = %s::int AND {_PATH_PREFIX} = ANY(%s::bytea[])"
        rows = self.session.rows(sql, self.state.id, [path[:PATH_PREFIX_BYTES] for path in wanted]) if wanted else []
        return [row for row in rows if row[0] in wanted]

    def _files_under(self, columns: str, under: Sequence[str], limit: str = "") -> Iterator[Any]:
        sql = f"SELECT {columns} FROM files WHERE repo = %s::int"
        if not under or "" in under:
            yield from self.session.rows(f"{sql} {limit}", self.state.id)
            return
        # "0" is the byte after "/", so the range holds src/x and not src-old.
        sql += f" AND {_PATH_PREFIX} BETWEEN %s AND %s AND (path = %s OR (path > %s AND path < %s)) {limit}"
        for path in map(os.fsencode, under):
            end = path + b"0"
            yield from self.session.rows(
                sql, self.state.id, path[:PATH_PREFIX_BYTES], end[:PATH_PREFIX_BYTES], path, path + b"/", end
            )
