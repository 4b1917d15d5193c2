"""The user's vectors and summaries, for all repositories. They cost time or money, so they outlive every index."""

import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from freshdex.store import UNUSED_DAYS, Damaged, check_dimensions
from freshdex.store.sqlite.database import Database, select

FORMAT = 1  # a change needs a migration: this is not derived data

_SCHEMA = """
CREATE TABLE vectors (
    id INTEGER PRIMARY KEY AUTOINCREMENT, key BLOB NOT NULL, model TEXT NOT NULL, used INTEGER NOT NULL,
    vector BLOB NOT NULL,  -- int8; empty for an input that the model refused
    UNIQUE (key, model)
);
CREATE TABLE models (name TEXT PRIMARY KEY, dimensions INTEGER NOT NULL);
CREATE TABLE summaries (key BLOB, model TEXT, used INTEGER NOT NULL, summary TEXT NOT NULL, PRIMARY KEY (key, model))
"""


def _today() -> int:
    return int(time.time() // 86400)


class Cache:
    def __init__(self, state: Path) -> None:
        self.database = Database(state / "vectors.sqlite", _SCHEMA, FORMAT)

    def vectors(self, model: str, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        with self.database.transaction() as db:
            return dict(select(db, "SELECT key, vector FROM vectors WHERE model = ? AND key IN ({})", keys, model))

    def last_id(self) -> int:
        with self.database.transaction() as db:
            return int(db.execute("SELECT coalesce(max(id), 0) FROM vectors").fetchone()[0])

    def vectors_between(self, model: str, after: int, last: int) -> dict[bytes, bytes]:
        with self.database.transaction() as db:
            sql = "SELECT key, vector FROM vectors WHERE id > ? AND id <= ? AND model = ?"
            return dict(db.execute(sql, (after, last, model)))

    def save(self, model: str, vectors: Mapping[bytes, bytes]) -> None:
        with self.database.transaction(write=True) as db:
            for size in {len(vector) for vector in vectors.values()} - {0}:
                db.execute("INSERT OR IGNORE INTO models VALUES (?, ?)", (model, size))
                (stored_size,) = db.execute("SELECT dimensions FROM models WHERE name = ?", (model,)).fetchone()
                check_dimensions(model, stored_size, size)

            rows = [(key, model, _today(), vector) for key, vector in vectors.items()]
            db.executemany("INSERT OR IGNORE INTO vectors (key, model, used, vector) VALUES (?, ?, ?, ?)", rows)

    def summaries(self, model: str, keys: Sequence[bytes]) -> dict[bytes, str]:
        with self.database.transaction() as db:
            return dict(select(db, "SELECT key, summary FROM summaries WHERE model = ? AND key IN ({})", keys, model))

    def save_summary(self, model: str, key: bytes, summary: str) -> None:
        with self.database.transaction(write=True) as db:
            db.execute("INSERT OR IGNORE INTO summaries VALUES (?, ?, ?, ?)", (key, model, _today(), summary))

    def mark_used(self, keys: Iterable[bytes]) -> None:
        """Records that an index needed these keys today."""
        rows = [(_today(), key) for key in keys]
        with self.database.transaction(write=True) as db:
            for table in ("vectors", "summaries"):
                db.executemany(f"UPDATE {table} SET used = ?1 WHERE key = ?2 AND used < ?1", rows)

    def drop_unused(self) -> int:
        try:
            with self.database.transaction(write=True) as db:
                db.execute("DELETE FROM summaries WHERE used < ?", (_today() - UNUSED_DAYS,))
                dropped = db.execute("DELETE FROM vectors WHERE used < ?", (_today() - UNUSED_DAYS,)).rowcount
            self.database.shrink()
        except Damaged:
            self.database.recover()
            return 0
        return dropped
