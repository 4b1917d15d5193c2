"""One contract, kept by both stores; then what only PostgreSQL has to get right."""

# ruff: noqa: F811

import os
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from indexes import many_files, paths
from postgres import PASSWORD, cut_locks, own_server, server, sql, url, with_database  # noqa: F401
from support import write

from freshdex import FreshdexError, Index
from freshdex.model import Chunk, FileRecord, Parsed
from freshdex.parsing.cards import key
from freshdex.store import Change, Damaged, Space
from freshdex.store.local.store import LocalStore, folder_of
from freshdex.store.postgres import nearest, schema
from freshdex.store.postgres.database import Database, Session
from freshdex.store.postgres.store import clean, for_folder

CARDS, WHOLE = Space("small", False), Space("large", True)


class Stores:
    """Opens stores as separate processes would: each with its own connections and memory."""

    def __init__(self, home, url=None):
        self.home, self.url, self._opened = home, url, []

    def __call__(self, name="a"):
        if not self.url:
            self._opened.append(LocalStore(self.home, self.home / name))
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
        chunks.append(Chunk(number, number, at, at + len(data), line, "", f"n{number}", line, f"card {line}", *keys))
        at += len(data) + 1
    text = "\n".join(lines).encode()
    record = FileRecord(path, "stamp", key(text), len(text), "text", kind, lines=len(lines), chunks=len(lines))
    return Change(record, Parsed(text, chunks, '["é"]', "[]", b"\0\xff"))


def commit(store, *changes, removed=(), stamps=None, done=1.0):
    with store.writing(10) as held:
        assert held
        store.commit(changes, removed, stamps or {}, done)


def lines(snapshot):
    return {each.path: [snapshot.excerpt(c).decode() for c in snapshot.chunks_of(each.id)] for each in snapshot.files()}


def found(snapshot, term):
    return sorted(each.symbol for each in snapshot.chunks(list(snapshot.keywords.top({term: 1.0}, None, 50))))


def unit(text, dimensions=16):
    vector = np.random.default_rng(list(key(text.encode()))).normal(size=dimensions).astype(np.float32)
    return vector / np.linalg.norm(vector)


def embed(store, space=CARDS, dimensions=16):
    store.save_vectors(space, {each.key: unit(each.symbol, dimensions) for each in store.owed(space)})


def test_a_new_store_is_empty(stores):
    store = stores()
    assert store.totals() == (0, 0, 0, 0.0, None)
    assert store.known(["a"]) == {} and list(store.paths([""])) == [] and list(store.owed(CARDS)) == []
    with store.snapshot() as snapshot:
        assert snapshot.files() == [] and snapshot.keywords.size == 0 and snapshot.coverage(CARDS) == 1
        assert snapshot.similarities(CARDS, unit("q")).top(5, None) == []


def test_what_is_committed_is_read_back(stores):
    store, change = stores(), file("src/a.py", "one", "two\0nul", "drei ü")
    skipped = FileRecord("big.bin", "s", size=1 << 33, skipped="too large")
    commit(store, change._replace(record=change.record._replace(summary="a\0b")), Change(skipped), done=0.5)
    assert store.totals() == (1, 1, 3, 0.5, None)
    with stores().snapshot() as snapshot:
        big, record = snapshot.files()
        assert (big._replace(id=0), record._replace(id=0)) == (skipped, change.record._replace(summary="a\0b"))
        assert snapshot.records([record.id, 999]) == {record.id: record}
        assert dict(snapshot.texts([big.id, record.id])) == {record.id: change.parsed.text}
        for name in ("symbols", "imports", "marks"):
            assert snapshot.part(name, [record.id]) == {record.id: getattr(change.parsed, name)}
        chunks = snapshot.chunks_of(record.id)
        assert [chunk[2:] for chunk in chunks] == [chunk[:8] for chunk in change.parsed.chunks]
        assert list(snapshot.chunks_after(chunks[0].id)) == [(chunk, "src/a.py", "code") for chunk in chunks[1:]]
        assert lines(snapshot) == {"big.bin": [], "src/a.py": ["one", "two\0nul", "drei ü"]}
    commit(store)
    assert store.totals().indexed_at


def test_paths_are_bytes_and_a_prefix_is_a_whole_name(stores):
    deep = "/".join(os.urandom(100).hex() for _ in range(19))
    odd = [os.fsdecode(b"src/\xff\xfe"), "src/a\nb", "src/%_'\\", "src/日本"]
    others = ["src-old/x", "src.py", "src0", "Src/x", f"{deep}/a", f"{deep}/b"]
    store = stores()
    commit(store, *(file(path, "x") for path in odd + others))
    assert sorted(path for _, path in store.paths(["src"])) == sorted(odd)
    assert set(store.known([*odd, f"{deep}/a", "src"])) == {*odd, f"{deep}/a"}
    with store.snapshot() as snapshot:
        assert [each.path for each in snapshot.files()] == sorted(odd + others, key=os.fsencode)
        assert [each.path for each in snapshot.files([f"{deep}/b", "src.py", deep + "/b"])] == [f"{deep}/b", "src.py"]
        assert len(snapshot.files([deep])) == 2
    commit(store, removed=[odd[0], f"{deep}/a", "never there"])
    assert store.totals().files == len(odd + others) - 2


def test_a_snapshot_keeps_its_moment(stores):
    store = stores()
    commit(store, file("a", "old one", "old two"), file("b", "old three"))
    with store.snapshot() as before, ThreadPoolExecutor(1) as other:

        def change():
            commit(store, file("a", "new one"), removed=["b"])
            with store.snapshot() as after:
                return lines(after), found(after, "old"), found(after, "new")

        assert other.submit(change).result() == ({"a": ["new one"]}, [], ["new one"])
        assert lines(before) == {"a": ["old one", "old two"], "b": ["old three"]}
        assert (len(found(before, "old")), found(before, "new")) == (3, [])


def test_a_file_changes_all_at_once(stores):
    store, done, seen = stores(), threading.Event(), set()
    commit(store, file("a", "v0", "v0", "v0"))

    def read():
        while not done.is_set():
            with store.snapshot() as snapshot:
                held = lines(snapshot)["a"]
                assert held == held[:1] * 3
                if snapshot.keywords.version == snapshot.version:
                    assert found(snapshot, held[0]) == held
                    seen.add(held[0])

    with ThreadPoolExecutor(2) as readers:
        running = [readers.submit(read) for _ in range(2)]
        try:
            for version in range(1, 16):
                commit(store, file("a", *[f"v{version}"] * 3))
        finally:
            done.set()
        assert [each.result() for each in running] == [None, None]
    assert len(seen) > 1


def test_versions_tell_what_changed(stores):
    store = stores()
    commit(store, file("a", "one"), file("b", "two"))
    with store.snapshot() as snapshot:
        first, old = snapshot.version, store.known(["a", "b"])
    commit(store, stamps={"a": "later"})
    with store.snapshot() as snapshot:
        assert snapshot.version == first and snapshot.files(["a"]) == [old["a"]._replace(stamp="later")]
    commit(store, removed=["b"])
    commit(store, file("a", "three"))
    with store.snapshot() as snapshot:
        assert snapshot.version > first and snapshot.files()[0].id > old["b"].id
        assert [gone for _, gone in sorted(snapshot.removed_since(first.generation))] == [old["b"].id, old["a"].id]
        assert [chunk.symbol for chunk, *_ in snapshot.chunks_after(first.last_chunk)] == ["three"]
        assert snapshot.removed_since(snapshot.version.generation) == []
        assert snapshot.removed_since(snapshot.version.generation + 1) is None
        assert snapshot.removed_since(1) is None


def test_one_writer_at_a_time_for_each_repository(stores):
    with stores().writing(0) as first, stores().writing(0.05) as second, stores("b").writing(0) as elsewhere:
        assert (first, second, elsewhere) == (True, False, True)
    with stores().writing(0) as later:
        assert later


def test_an_input_is_owed_once_for_each_model_in_all_repositories(stores):
    store, other = stores(), stores("b")
    commit(store, file("a", "same", "same", "own\0"), file("doc", "prose", kind="docs"))
    commit(other, file("elsewhere", "same"))
    assert [(each.card, each.symbol) for each in store.owed(CARDS)] == [
        (f"card {x}", x) for x in ("same", "own\0", "prose")
    ]
    assert [each.text for each in store.owed(WHOLE)] == [b"same", b"own\0", b"prose"]
    embed(other)
    assert (store.coverage(CARDS), other.coverage(CARDS), store.coverage(WHOLE)) == (0.5, 1, 0)
    store.save_vectors(CARDS, {each.key: None for each in store.owed(CARDS)})
    assert (store.coverage(CARDS), store.refused(CARDS), other.refused(CARDS)) == (1, 2, 0)
    commit(store, file("renamed", "same"), file("new", "new"), removed=["a"])
    assert [each.symbol for each in store.owed(CARDS)] == ["new"]


def test_source_is_embedded_before_docs(stores):
    store = stores()
    commit(store, file("doc", *(f"prose {at}" for at in range(600)), kind="docs"), file("a", "source"))
    with store.claim(CARDS, 256) as owed:
        assert "source" in [each.symbol for each in owed]


def test_claims_never_overlap(stores):
    store, other = stores(), stores("b")
    commit(store, file("a", "one", "two", "three"))
    commit(other, file("b", "one", "two"))
    with store.claim(CARDS, 2) as owed:
        assert [each.symbol for each in owed] == ["one", "two"]
        with other.claim(CARDS, 2) as second:
            assert second is None
        store.save_vectors(CARDS, {owed[0].key: unit("one")})
    with other.claim(CARDS, 2) as owed:
        assert [each.symbol for each in owed] == ["two"]
    embed(store)
    with other.claim(CARDS, 2) as owed:
        assert owed == []


@pytest.mark.parametrize("dimensions", [16, 4096])
def test_similarities_are_right_under_filters(stores, dimensions):
    store, other = stores(), stores("b")
    commit(store, *(file(f"f{at}", *(f"line {at} {n}" for n in range(4))) for at in range(20)))
    commit(other, file("closer", "query"))
    for each in (store, other):
        embed(each, CARDS, dimensions)
        embed(each, WHOLE, 8)
    commit(store, file("late", "no vector"), removed=["f0"])
    query = unit("query", dimensions)
    with store.snapshot() as snapshot:
        *chunks, late = [chunk for chunk, *_ in snapshot.chunks_after(0)]
        true = {chunk.id: float(unit(chunk.symbol, dimensions) @ query) for chunk in chunks}
        near, some = snapshot.similarities(CARDS, query), [chunks[0].file, chunks[-1].file]
        assert near.of(list(true)) == pytest.approx(list(true.values()), abs=0.01)
        assert near.mean == pytest.approx(np.mean(list(true.values())), abs=0.01)
        assert min(true[each] for each in near.top(5, None)) >= sorted(true.values())[-5] - 0.01
        assert sorted(near.top(1000, None)) == sorted(true)
        assert sorted(near.top(50, [*some, late.file])) == [chunk.id for chunk in chunks if chunk.file in some]
        assert near.top(5, []) == []
        means = [np.mean([true[chunk.id] for chunk in chunks if chunk.file == each]) for each in some]
        assert near.of_files(some) == pytest.approx(means, abs=0.01)
        assert np.isnan([*near.of([late.id]), *near.of_files([late.file])]).all()
        assert snapshot.vector(CARDS, late.id) is None
        assert snapshot.vector(WHOLE, chunks[0].id) == pytest.approx(unit(chunks[0].symbol, 8), abs=0.01)


def test_a_model_keeps_its_dimensions(stores):
    store = stores()
    commit(store, file("a", "one"))
    store.save_vectors(CARDS, {key(b"refused"): None})
    embed(store)
    with pytest.raises(FreshdexError, match="8 dimensions"):
        store.save_vectors(CARDS, {key(b"other"): unit("x", 8)})
    with store.snapshot() as snapshot, pytest.raises(FreshdexError, match="8 dimensions"):
        snapshot.similarities(CARDS, unit("x", 8))


def test_summaries_are_shared_by_content_and_model(stores):
    stores().save_summary("chat", b"digest", "first\0")
    stores().save_summary("chat", b"digest", "second")
    assert stores("b").summaries("chat", [b"digest", b"other"]) == {b"digest": "first\0"}
    assert stores("b").summaries("another", [b"digest"]) == {}


def set_format(stores, change):
    if stores.url:
        sql(stores.url, f"UPDATE repositories SET format = format + {change}")
        return
    with closing(sqlite3.connect(folder_of(stores.home, stores.home / "a") / "records.sqlite")) as db:
        db.execute(f"PRAGMA user_version = {db.execute('PRAGMA user_version').fetchone()[0] + change}")


def test_a_newer_format_is_refused_and_left_alone(stores):
    commit(stores(), file("a", "one"))
    set_format(stores, +1)
    for use in (lambda store: store.totals(), lambda store: commit(store, removed=["a"])):
        with pytest.raises(FreshdexError) as raised:
            use(stores())
        assert raised.value.code == "newer_format"
    set_format(stores, -1)
    assert stores().totals().files == 1


def test_an_index_of_a_folder_answers_alike(stores, repo, monkeypatch):
    monkeypatch.setenv("FRESHDEX_STORE__URL", stores.url or "")
    write(repo, many_files(6, 3) | {"app.py": "from pkg0.m0 import work_0_1\n\nwork_0_1('signed cookie')\n"})
    with Index(repo) as index:
        assert paths(index.search("signed cookie"))[0] == "app.py"
        assert paths(index.symbol("work_0_1")) == ["pkg0/m0.py"]
        assert paths(index.refs("work_0_1")) == paths(index.refs("pkg0/m0.py")) == ["app.py"]
        assert index.outline("pkg1/m1.py").total == 4
        (repo / "app.py").rename(repo / "main.py")
        assert paths(index.grep("signed")) == ["main.py"]
        assert index.status().total_files == 7
    assert (stores.home / "indexes").exists() != bool(stores.url)


def test_nodes_that_start_together_migrate_once(url, monkeypatch):
    def start(_):
        with closing(Database(url)) as database, database.reading() as session:
            return session.rows("SELECT version FROM format")

    with ThreadPoolExecutor(8) as nodes:
        assert list(nodes.map(start, range(8))) == [[(len(schema.MIGRATIONS),)]] * 8
        later = (*schema.MIGRATIONS, "ALTER TABLE repositories ADD later int")
        with closing(Database(url)) as running:
            with running.reading():
                pass
            with monkeypatch.context() as newer:
                newer.setattr("freshdex.store.postgres.database.MIGRATIONS", later)
                assert list(nodes.map(start, range(8))) == [[(len(later),)]] * 8
            with pytest.raises(FreshdexError) as raised, running.writing():
                pass
    assert raised.value.code == "newer_format"


def test_records_in_an_older_format_are_rebuilt_and_vectors_kept(postgres):
    store = postgres()
    commit(store, file("a", "one"))
    embed(store)
    set_format(postgres, -1)
    with pytest.raises(Damaged):
        store.totals()
    store.recover()
    assert store.totals() == (0, 0, 0, 0.0, None)
    commit(store, file("a", "one"))
    assert store.coverage(CARDS) == 1


@pytest.mark.parametrize("same_process", [False, True])
def test_a_writer_that_lost_its_lock_cannot_commit(postgres, same_process):
    slow = postgres()
    quick, taken, finish = slow if same_process else postgres(), threading.Event(), threading.Event()

    def take_over():
        with quick.writing(10):
            quick.commit([file("a", "newer")], [], {}, 1)
            taken.set()
            finish.wait(60)

    with slow.writing(0), ThreadPoolExecutor(1) as other:
        cut_locks(postgres.url)
        other.submit(take_over)
        try:
            assert taken.wait(60)
            for _ in range(2):
                with pytest.raises(FreshdexError, match="PostgreSQL"):
                    slow.commit([file("a", "older")], [], {}, 1)
        finally:
            finish.set()
    with slow.snapshot() as snapshot:
        assert lines(snapshot) == {"a": ["newer"]}


def test_workers_share_a_repository_and_take_over_a_dead_ones_claim(postgres):
    first, second = postgres(), postgres()
    commit(first, file("a", "one", "two", "three"))
    with first.claim(CARDS, 2):
        with second.claim(CARDS, 9) as rest:
            assert [each.symbol for each in rest] == ["three"]
        sql(postgres.url, "SELECT pg_terminate_backend(holder, 5000) FROM claims GROUP BY holder")
        with second.claim(CARDS, 9) as everything:
            assert len(everything) == 3


def test_stamps_from_another_clone_are_not_trusted(postgres):
    store = postgres()
    with store.writing(0):
        store.note(clone="here")
        store.commit([file("a", "one")], [], {}, 1)
        store.note(clone="here")
        assert store.known(["a"])["a"].stamp == "stamp"
        store.note(clone="there")
        assert store.known(["a"])["a"].stamp == ""


def test_keywords_follow_a_database_that_went_back(postgres):
    store, tables = postgres(), ("repositories", *schema.KEYED_TABLES)
    commit(store, file("a", "kept"))
    sql(postgres.url, ";".join(f"CREATE TABLE saved_{table} AS TABLE {table}" for table in tables))
    restore = ";".join(f"TRUNCATE {t}; INSERT INTO {t} OVERRIDING SYSTEM VALUE TABLE saved_{t}" for t in tables)
    for again in ([], [file("b", "other")]):  # behind the cache; then level with it, by another history
        commit(store, file("b", "lost"))
        with store.snapshot() as snapshot:
            assert found(snapshot, "lost") == ["lost"]
        sql(postgres.url, restore)
        commit(store, *again)
        with store.snapshot() as snapshot:
            assert snapshot.keywords.version == snapshot.version
            assert (found(snapshot, "lost"), found(snapshot, "kept")) == ([], ["kept"])
            assert len(found(snapshot, "other")) == len(again)


def test_the_hnsw_index_is_used_and_stays_right(postgres, monkeypatch):
    database = Database(postgres.url)
    big, small = (for_folder(database, postgres.home, postgres.home / name) for name in ("big", "small"))
    commit(big, *(file(f"f{at}", *(f"line {at} {n}" for n in range(30))) for at in range(100)))
    commit(small, file("a", *(f"small {n}" for n in range(12))))
    for store in (big, small):
        embed(store)
    rows, plans, query = Session.rows, [], unit("query")

    def explaining(session, statement, *values):
        if "LIMIT" in statement and "<#>" in statement:
            plans.append("vectors_near_" in str(rows(session, f"EXPLAIN {statement}", *values)))
        return rows(session, statement, *values)

    def check(snapshots, files=None):
        plans.clear()
        tops = [each.chunks(each.similarities(CARDS, query).top(10, files)) for each in snapshots]
        among = [chunk for each in snapshots for chunk, *_ in each.chunks_after(0) if not files or chunk.file in files]
        best = sorted(among, key=lambda chunk: -unit(chunk.symbol) @ query)[:10]
        assert sum(map(len, tops)) == 10 and len({*best} & {chunk for top in tops for chunk in top}) >= 9
        return plans

    monkeypatch.setattr(Session, "rows", explaining)
    with closing(database):
        with big.snapshot() as first, small.snapshot() as second:
            assert check([first, second]) == [True]
        with small.snapshot() as snapshot:
            assert check([snapshot]) == [False]
        with big.snapshot() as snapshot:
            assert check([snapshot], list(range(1, 101, 2))) == [True]
            assert check([snapshot], [7, 8]) == [False]
            monkeypatch.setattr(nearest, "STEP_COST", 0.001)
            assert check([snapshot], [7, 8]) == [True]  # a 2% filter, by an iterative scan
        with small.snapshot() as snapshot:
            snapshot.session.rows("SET LOCAL hnsw.max_scan_tuples = 10")
            assert check([snapshot]) == [True, False]


def test_clean_drops_vanished_folders_and_long_unused_vectors(postgres):
    (postgres.home / "kept").mkdir()
    for name in ("kept", "gone"):
        commit(postgres(name), file("a", "shared", name))
        embed(postgres(name))
    with closing(Database(postgres.url)) as database:
        assert clean(database, postgres.home) == ([str(postgres.home / "gone")], 0)
        sql(postgres.url, "UPDATE vectors SET unused_since = current_date - 31")
        assert clean(database, postgres.home) == ([], 1)
    assert postgres("kept").coverage(CARDS) == 1
    assert sql(postgres.url, "SELECT count(*) FROM chunks") == [(2,)]


def test_an_ordinary_user_suffices_and_a_dump_restores(home):
    with own_server() as running:
        for statement in ("USER plain PASSWORD 'plain'", "DATABASE first OWNER plain", "DATABASE second OWNER plain"):
            sql(running.url, f"CREATE {statement}")
        admin = {name: with_database(running.url, name) for name in ("first", "second")}
        with closing(Stores(home, f"{admin['first']} user=plain password=plain")) as stores:
            with pytest.raises(FreshdexError, match="CREATE EXTENSION vector"):
                stores().totals()
            sql(admin["first"], "CREATE EXTENSION vector")
            commit(stores(), file("a", "one", "two"))
            embed(stores())
            running.run("pg_dump", "--format=custom", "--file=dump", admin["first"])
            running.run("pg_restore", f"--dbname={admin['second']}", "--jobs=2", "dump")
            stores.url = f"{admin['second']} user=plain password=plain"
            commit(stores(), file("b", "one"))
            with stores().snapshot() as snapshot:
                assert lines(snapshot) == {"a": ["one", "two"], "b": ["one"]}
                assert len(snapshot.similarities(CARDS, unit("one")).top(9, None)) == 3


def test_connections_survive_a_restart(home):
    with own_server() as running, closing(Stores(home, running.url)) as stores:
        store = stores()
        commit(store, file("a", "one"))
        running.stop()
        with pytest.raises(FreshdexError, match="PostgreSQL") as raised:
            store.totals()
        assert PASSWORD not in raised.value.message
        running.start()
        commit(store, file("b", "two"))
        running.stop("immediate")
        running.start()
        assert store.totals().files == 2


@pytest.mark.parametrize(
    "given", ["secret", "mysql://u:secret@h/d", "postgresql://u:x@secret@h/d", "postgres://u:secret/x@h"]
)
def test_a_bad_url_is_refused_without_quoting_it(given):
    with pytest.raises(FreshdexError, match=r"store\.url") as raised:
        Database(given)
    assert "secret" not in raised.value.message


def test_without_the_driver_the_error_names_the_extra(repo):
    code = "import sys; sys.modules['psycopg'] = None; from freshdex.cli import main; sys.exit(main())"
    environment = os.environ | {"FRESHDEX_STORE__URL": "postgresql:///none"}
    command = [sys.executable, "-c", code, "status", "--no-service"]
    done = subprocess.run(command, cwd=repo, env=environment, capture_output=True, text=True)
    assert done.returncode == 2 and "freshdex[postgres]" in done.stderr and "Traceback" not in done.stderr
