"""The vectors that all repositories share, and the workers' claims on those that are still to be made.

A vector is stored once, under its model and input. Chunks find theirs by key.
"""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from freshdex.core.errors import FreshdexError
from freshdex.store import UNUSED_DAYS, Floats, PendingChunk, VectorSpace, check_dimensions
from freshdex.store.postgres.database import Database, Lock, Session, pack, unpack
from freshdex.store.postgres.records import State, state_of

INDEXED_DIMENSIONS = 4000  # the most that HNSW takes; wider vectors are always scanned
_CLAIM_PAUSE = 0.2  # seconds before saying that others have claimed all the work, as the caller will ask again


class Model(NamedTuple):
    id: int = 0
    dimensions: int = 0
    saved: int = 0  # how many vectors it has ever stored: it differs whenever there is a new one


def model_of(session: Session, name: str) -> Model:
    if ("model", name) not in session.cache:
        rows = session.rows("SELECT id, dimensions, saved FROM models WHERE name = %s", pack(name))
        session.cache["model", name] = Model(*rows[0]) if rows else Model()
    model: Model = session.cache["model", name]
    return model


def vector_subquery(expression: str, space: VectorSpace, model: Model) -> str:
    """SQL for something about a chunk's vector, NULL if it has no row. As a subquery, it is always an index lookup."""
    return f"(SELECT {expression} FROM vectors WHERE key = chunks.{space.key_column} AND model = {model.id})"


def count_vectorless(session: Session, repo: int, space: VectorSpace) -> tuple[int, int]:
    """How many chunks are waiting for a vector, and how many were refused one."""
    refused = vector_subquery("vector IS NULL", space, model_of(session, space.model))
    counts = dict(session.rows(f"SELECT {refused}, count(*) FROM chunks WHERE repo = %s GROUP BY 1", repo))
    return counts.get(None, 0), counts.get(True, 0)


def missing(session: Session, state: State, space: VectorSpace, limit: int | None = None) -> dict[bytes, int]:
    """A chunk for each input with no vector, source first. With `limit`, that many that nobody has claimed."""
    key, has_vector = space.key_column, vector_subquery("true", space, model_of(session, space.model))
    pending = f"SELECT {key}, min(id) FROM chunks WHERE repo = %s AND {has_vector} IS NULL"
    order = "GROUP BY 1 ORDER BY min(urgency), 2"
    if limit is None:
        return dict(session.rows(f"{pending} {order}", state.id))
    is_unclaimed = f"(SELECT true FROM claims WHERE key = chunks.{key} AND model = %s) IS NULL"
    return dict(session.rows(f"{pending} AND {is_unclaimed} {order} LIMIT %s", state.id, pack(space.model), limit))


def pending_chunks(session: Session, state: State, space: VectorSpace, chunks: Sequence[int]) -> list[PendingChunk]:
    """Those of these chunks that still have no vector."""
    key, has_vector = space.key_column, vector_subquery("true", space, model_of(session, space.model))
    text = "substr(text, start_byte + 1, end_byte - start_byte)"
    sql = (
        f"SELECT {key}, (SELECT path FROM files WHERE repo = chunks.repo AND id = chunks.file),"
        f" card, symbol, CASE WHEN {key} = card_key THEN ''::bytea ELSE"
        f" (SELECT {text} FROM contents WHERE repo = chunks.repo AND file = chunks.file) END"
        f" FROM chunks WHERE repo = %s AND id = ANY(%s::bigint[]) AND {has_vector} IS NULL ORDER BY urgency, id"
    )
    rows = session.rows(sql, state.id, list(chunks))
    return [
        PendingChunk(key, os.fsdecode(path), unpack(card), unpack(symbol), text)
        for key, path, card, symbol, text in rows
    ]


@contextmanager
def claim(database: Database, repo_key: str, space: VectorSpace, limit: int) -> Iterator[list[PendingChunk] | None]:
    """A claim is a row for each input, and counts for as long as its holder's connection keeps one lock.

    A lock for each input would overflow the server's lock table.
    """
    with database.locked(Lock.CLAIM, wait=5) as session:
        if session is None:
            yield None
            return

        # A holder whose lock is free has died.
        session.rows("DELETE FROM claims WHERE pg_try_advisory_xact_lock_shared(%s::int, holder)", int(Lock.CLAIM))
        state = state_of(session, repo_key)
        wanted = missing(session, state, space, limit)
        sql = "INSERT INTO claims SELECT unnest(%s::bytea[]), %s, pg_backend_pid() ON CONFLICT DO NOTHING RETURNING key"
        claimed = session.rows(sql, sorted(wanted), pack(space.model))

        try:
            # Read again: another holder may have finished these meanwhile, or a new commit have refused remote models.
            session.cache.clear()
            pending = pending_chunks(session, state, space, [wanted[claimed_key] for (claimed_key,) in claimed])
            if space.full_text and not state_of(session, repo_key).allow_remote:
                yield []
            elif pending or not count_vectorless(session, state.id, space)[0]:
                yield pending
            else:
                time.sleep(_CLAIM_PAUSE)
                yield None
        finally:
            with suppress(FreshdexError):  # they are void anyway, once the lock is gone
                session.rows("DELETE FROM claims WHERE holder = pg_backend_pid()")


def save(database: Database, name: str, vectors: Mapping[bytes, Floats | None]) -> None:
    sizes = {len(vector) for vector in vectors.values() if vector is not None}
    with database.writing() as session:
        model = model_of(session, name)
        if not model.id or (sizes and not model.dimensions):
            model = _register_model(session, name, min(sizes, default=0))
    for size in sizes:
        check_dimensions(name, model.dimensions, size)

    # In key order, so that two writers of the same inputs cannot deadlock.
    rows = [(model.id, key, vectors[key]) for key in sorted(vectors)]
    with database.writing() as session:
        sql = "INSERT INTO vectors (model, key, vector) VALUES (%s, %s, %b::halfvec) ON CONFLICT DO NOTHING"
        session.connection.cursor().executemany(sql, rows)
        session.rows("UPDATE models SET saved = saved + %s WHERE id = %s", len(rows), model.id)


def _register_model(session: Session, name: str, dimensions: int) -> Model:
    """Gives a model its number, and an index of its own as soon as the width of its vectors is known."""
    session.rows("LOCK vectors IN SHARE ROW EXCLUSIVE MODE")  # before `models`, as every writer does
    session.rows("INSERT INTO models (name) VALUES (%s) ON CONFLICT DO NOTHING", pack(name))
    session.rows("UPDATE models SET dimensions = %s WHERE name = %s AND dimensions = 0", dimensions, pack(name))
    session.cache.clear()
    model = model_of(session, name)
    if 0 < model.dimensions <= INDEXED_DIMENSIONS:
        session.rows(
            f"CREATE INDEX IF NOT EXISTS vectors_near_{model.id} ON vectors"
            f" USING hnsw ((vector::halfvec({model.dimensions})) halfvec_ip_ops) WHERE model = {model.id}"
        )
    return model


def drop_unused(database: Database) -> int:
    """Marks what no repository uses, and drops what has stayed marked for 30 days. Returns the vectors dropped.

    A repository that was emptied for a rebuild may need any of them, so nothing is done until it is complete.
    """
    conditions = {
        "summaries": "EXISTS (SELECT FROM files WHERE digest = key)",
        "vectors": "(EXISTS (SELECT FROM chunks WHERE card_key = key)"
        " OR EXISTS (SELECT FROM chunks WHERE text_key = key))",
    }
    dropped: dict[str, int] = {}
    with database.writing() as session:
        session.rows("SET LOCAL enable_seqscan = on")
        if session.rows("SELECT FROM repositories WHERE indexed_at IS NULL AND last_chunk > chunks"):
            return 0

        for table, used in conditions.items():
            session.rows(f"UPDATE {table} SET unused_since = NULL WHERE unused_since IS NOT NULL AND {used}")
            session.rows(f"UPDATE {table} SET unused_since = current_date WHERE unused_since IS NULL AND NOT {used}")
            delete = f"DELETE FROM {table} WHERE unused_since < current_date - {UNUSED_DAYS} RETURNING 1"
            dropped[table] = session.rows(f"WITH deleted AS ({delete}) SELECT count(*) FROM deleted")[0][0]
    return dropped["vectors"]
