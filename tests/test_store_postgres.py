"""What only the PostgreSQL store has to get right: migration, locks, its vector index and its server."""

# ruff: noqa: F811

import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from postgres import PASSWORD, Server, cut_locks, own_server, server, sql, url, with_database  # noqa: F401
from stores import CARDS, Stores, commit, embed, file, found, lines, postgres, set_format, unit  # noqa: F401
from support import write

from freshdex import FreshdexError, Index
from freshdex.indexing import leases
from freshdex.store import Damaged
from freshdex.store.postgres import nearest, schema
from freshdex.store.postgres.database import Database, Session
from freshdex.store.postgres.store import clean, for_folder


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
        store.update_state(clone="here")
        store.commit([file("a", "one")], [], {}, 1)
        store.update_state(clone="here")
        assert store.records_at(["a"])["a"].stamp == "stamp"
        store.update_state(clone="there")
        assert store.records_at(["a"])["a"].stamp == ""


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
        assert clean(database, postgres.home, leases.unused) == ([str(postgres.home / "gone")], 0)
        sql(postgres.url, "UPDATE vectors SET unused_since = current_date - 31")
        assert clean(database, postgres.home, leases.unused) == ([], 1)
    assert postgres("kept").coverage(CARDS) == 1
    assert sql(postgres.url, "SELECT count(*) FROM chunks") == [(2,)]


def test_clean_keeps_the_summaries_in_use_and_all_that_a_rebuild_may_need(postgres):
    (postgres.home / "a").mkdir()
    store, change = postgres(), file("a", "one")
    commit(store, change, file("b", "two"))
    embed(store)
    for digest in (change.record.digest, b"of no file"):
        store.save_summary("chat", digest, "A summary.")

    def clean_after_a_month():
        for table in ("vectors", "summaries"):
            sql(postgres.url, f"UPDATE {table} SET unused_since = current_date - 31")
        with closing(Database(postgres.url)) as database:
            return clean(database, postgres.home, leases.unused)[1]

    set_format(postgres, -1)
    assert clean_after_a_month() == 0
    store.recover()
    assert clean_after_a_month() == 0
    commit(store, change, done=0.5)
    assert clean_after_a_month() == 0
    commit(store)
    assert clean_after_a_month() == 1
    assert list(store.summaries("chat", [change.record.digest, b"of no file"])) == [change.record.digest]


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


def assert_finds_by_meaning(store):
    with store.snapshot() as snapshot:
        similarities = snapshot.similarities(CARDS, unit("two"))
        assert [chunk.symbol for chunk in snapshot.chunks(similarities.top(1, None))] == ["two"]
        assert 0 < similarities.mean < 1


@pytest.mark.parametrize("name", ["extensions", '"Odd, ""100%s"" \'name\'"', '"select"', "freshdex", "pg_catalog"])
def test_pgvector_may_be_in_any_schema(postgres, name):
    if name != "pg_catalog":
        sql(postgres.url, f"CREATE SCHEMA {name}")
    sql(postgres.url, f"CREATE EXTENSION vector SCHEMA {name}; DROP SCHEMA public")
    commit(postgres(), file("a", "one", "two"))
    embed(postgres())
    assert_finds_by_meaning(postgres())


def test_pgvector_may_move_while_a_node_runs(postgres):
    store = postgres()
    commit(store, file("a", "one", "two"))
    embed(store)
    sql(postgres.url, "CREATE SCHEMA extensions; ALTER EXTENSION vector SET SCHEMA extensions")
    assert_finds_by_meaning(store)


def test_with_no_schema_to_install_pgvector_in_the_error_says_what_to_run(postgres):
    sql(postgres.url, "DROP SCHEMA public")
    with pytest.raises(FreshdexError, match="CREATE EXTENSION vector"):
        postgres().totals()


def test_an_ordinary_user_and_a_replica_find_pgvector_in_its_schema(home):
    with own_server() as primary:
        sql(primary.url, "CREATE USER plain PASSWORD 'plain'")
        sql(primary.url, 'CREATE SCHEMA "Add-ons"; CREATE EXTENSION vector SCHEMA "Add-ons"')
        plain = f"{with_database(primary.url, 'postgres')} user=plain password=plain"
        with closing(Stores(home, plain)) as stores:
            with pytest.raises(FreshdexError, match='GRANT USAGE ON SCHEMA "Add-ons" TO plain'):
                stores().totals()
            sql(primary.url, 'GRANT USAGE ON SCHEMA "Add-ons" TO plain')
            with pytest.raises(FreshdexError, match="needs CREATE on the database"):
                stores().totals()
            sql(primary.url, "GRANT CREATE ON DATABASE postgres TO plain")
            commit(stores(), file("a", "one", "two"))
            embed(stores())
            assert_finds_by_meaning(stores())
            with Server(primary) as replica:
                stores.url = f"{plain} port={replica.port}"
                assert_finds_by_meaning(stores())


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


def test_a_nul_a_notebook_and_the_notes_on_blind_spots_are_as_on_a_local_store(url, repo, monkeypatch):
    cell = {"cell_type": "code", "source": ["def moor(): ...\n"]}
    files = {"a.ts": 'const moor = (key = "\0") => key\n', "a.ipynb": json.dumps({"cells": [cell]})}
    write(repo, files | {"b.jl": "moor() = 1\n", "c.py": b"\0"})

    def answers():
        with Index(repo) as index:
            found = index.symbol("moor")
            hits = [(hit.path, hit.cell, hit.signature) for hit in found.results]
            return hits, found.notes, [note for note in index.status().notes if note.startswith("No symbols")]

    local = answers()
    assert list(map(len, local)) == [2, 2, 1]
    monkeypatch.setenv("FRESHDEX_STORE__URL", url)
    assert answers() == local
