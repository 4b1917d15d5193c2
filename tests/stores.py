"""Opens either store, and fills it with small made-up files. Import the `stores` or `postgres` fixture."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from postgres import sql

from freshdex.core.facts import Facts
from freshdex.core.records import Chunk, FileRecord, Import, Parsed
from freshdex.parsing.cards import key
from freshdex.store import Change, VectorSpace
from freshdex.store.postgres.database import Database
from freshdex.store.postgres.store import for_folder
from freshdex.store.sqlite.store import SqliteStore, folder_of

CARDS, WHOLE = VectorSpace("small", False), VectorSpace("large", True)


class Stores:
    """Opens stores as separate processes would: each with its own connections and memory."""

    def __init__(self, home, url=None):
        self.home, self.url, self._opened = home, url, []

    def __call__(self, name="a"):
        if not self.url:
            self._opened.append(SqliteStore(self.home, self.home / name))
            return self._opened[-1]
        self._opened.append(Database(self.url))
        return for_folder(self._opened[-1], self.home, self.home / name)

    def close(self):
        for each in self._opened:
            each.close()


@pytest.fixture(params=["local", "postgres"])
def stores(request, home):
    with closing(Stores(home, request.getfixturevalue("url") if request.param == "postgres" else None)) as opened:
        yield opened


@pytest.fixture
def postgres(home, url):
    with closing(Stores(home, url)) as opened:
        yield opened


def file(path, *lines, kind="code"):
    """A file with a chunk for each line."""
    chunks, at = [], 0
    for number, line in enumerate(lines, 1):
        data = line.encode()
        keys = key(b"card" + data), key(data)
        chunks.append(
            Chunk(number, number, at, at + len(data), line, "", f"n{number}", line, "1 2", f"card {line}", *keys)
        )
        at += len(data) + 1
    text = "\n".join(lines).encode()
    record = FileRecord(path, "stamp", key(text), len(text), "text", kind, lines=len(lines), chunks=len(lines))
    record = record._replace(parse_status="errors", extractor_version=1 << 40, role=kind)
    return Change(record, Parsed(text, chunks, Facts.of(imports=[Import("é", 1)], marks=b"\0\xff"), "errors"))


def commit(store, *changes, removed=(), stamps=None, done=1.0):
    with store.writing(10) as held:
        assert held
        store.commit(changes, removed, stamps or {}, done)


def lines(snapshot):
    return {each.path: [snapshot.excerpt(c).decode() for c in snapshot.chunks_of(each.id)] for each in snapshot.files()}


def found(snapshot, term):
    return sorted(each.symbol for each in snapshot.chunks(list(snapshot.keywords.top([{term: 1.0}], None, 50))))


def unit(text, dimensions=16):
    vector = np.random.default_rng(list(key(text.encode()))).normal(size=dimensions).astype(np.float32)
    return vector / np.linalg.norm(vector)


def embed(store, space=CARDS, dimensions=16):
    store.save_vectors(space, {each.key: unit(each.symbol, dimensions) for each in store.pending(space)})


def set_format(stores, change):
    if stores.url:
        sql(stores.url, f"UPDATE repositories SET format = format + {change}")
        return
    with closing(sqlite3.connect(folder_of(stores.home, stores.home / "a") / "records.sqlite")) as db:
        db.execute(f"PRAGMA user_version = {db.execute('PRAGMA user_version').fetchone()[0] + change}")
