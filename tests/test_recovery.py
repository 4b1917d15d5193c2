"""Kills, damage and other processes: finished work is kept, and the index comes back by itself."""

import random
import shutil
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest
from indexes import assert_clean, folder, function, many_files, paths, python
from providers import Provider
from support import until, write
from systems import deletes_open_files, needs_signals

from freshdex import FreshdexError, Index
from freshdex.core import system
from freshdex.store.sqlite.store import SqliteStore


def committed(root):
    with closing(SqliteStore(system.state_dir(), root)) as store:
        return store.totals().files


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def set_version(path, version):
    with closing(sqlite3.connect(path)) as db:
        db.execute(f"PRAGMA user_version = {version}")


def test_kills_in_mid_build_keep_finished_work_and_leave_no_worker(repo, monkeypatch):
    monkeypatch.setenv("FRESHDEX_INDEX__BATCH_CHUNKS", "40")
    write(repo, many_files(200))
    rng, held = random.Random(1), 0
    for _ in range(4):
        goal = min(held + rng.randrange(1, 30), 200)
        with python("index.index()", repo) as builder:
            until(lambda goal=goal: committed(repo) >= goal)
            workers = psutil.Process(builder.pid).children()
            builder.kill()
        held = committed(repo)
        assert held >= goal
        until(lambda workers=workers: all(map(gone, workers)))
    with Index(repo) as index:
        assert_clean(index, repo)


@needs_signals
def test_ctrl_c_commits_what_was_parsed(repo, monkeypatch):
    monkeypatch.setenv("FRESHDEX_INDEX__BATCH_CHUNKS", "1000000")
    write(repo, many_files(1200))
    code = """
import threading, time
def tell():
    while index.status().indexing_progress == 0: time.sleep(0.005)
    print(flush=True)
threading.Thread(target=tell, daemon=True).start()
index.index()
"""
    with python(code, repo, stderr=-3) as builder:
        builder.stdout.readline()
        assert committed(repo) == 0
        builder.send_signal(signal.SIGINT)
    assert 0 < committed(repo) < 1200


def test_two_processes_on_a_cold_index_both_get_the_whole_answer(repo):
    write(repo, many_files(120))
    others = [python("found = index.grep('def work_.*_0'); print(found.fresh, found.total)", repo) for _ in range(3)]
    assert [each.communicate()[0] for each in others] == ["True 120\n"] * 3
    with Index(repo) as index:
        assert_clean(index, repo)


def test_a_busy_index_answers_as_it_is_and_says_so(repo):
    write(repo, {"a.py": function("old")})
    with Index(repo) as index, closing(SqliteStore(system.state_dir(), repo)) as other:
        index.index()
        with other.writing(30) as held:
            write(repo, {"b.py": function("new")})
            results = index.grep("def ")
            assert (held, results.fresh, paths(results)) == (True, False, ["a.py"])
            assert "Another freshdex process" in results.notes[0]
        assert paths(until(lambda: (found := index.grep("def ")).fresh and found)) == ["a.py", "b.py"]
    assert not list(folder(repo).glob("*.damaged"))


def test_constant_saves_do_not_keep_the_write_lock_from_another_process(repo):
    with Index(repo) as index, closing(SqliteStore(system.state_dir(), repo)) as other, ThreadPoolExecutor(1) as pool:

        def take():
            with other.writing(60) as held:
                return held

        write(repo, {"a.py": function("first")})
        index.grep("def ")
        taken, version = pool.submit(take), 0
        while not taken.done():
            write(repo, {"a.py": function("next", value=(version := version + 1))})
            assert index.grep(rf"x \* {version} ").total == 2
        assert taken.result()


def truncate(path, share):
    with path.open("r+b") as file:
        file.truncate(int(path.stat().st_size * share))


def scribble(path):
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 3)
        file.write(b"\xaa" * (path.stat().st_size // 3))


DAMAGE = {
    "half the records": lambda at: truncate(at / "records.sqlite", 0.5),
    "empty records": lambda at: truncate(at / "records.sqlite", 0),
    "overwritten records": lambda at: scribble(at / "records.sqlite"),
    "not a database": lambda at: (at / "records.sqlite").write_bytes(b"no" * 5000),
    "no records": lambda at: (at / "records.sqlite").unlink(),
    "no keywords": lambda at: shutil.rmtree(at / "keywords"),
    "half the keywords": lambda at: [truncate(each, 0.5) for each in at.glob("keywords/*.idx")],
    "half the keywords' list": lambda at: truncate(at / "keywords/meta.json", 0.5),
    "no folder": shutil.rmtree,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_index_is_rebuilt(repo, damage):
    write(repo, many_files(20))
    with Index(repo) as index:
        index.index()
    DAMAGE[damage](folder(repo))
    with Index(repo) as index:
        assert index.grep("def work_.*_0").total == 20
        results = index.search("work_7_3")
        assert (results.fresh, results.results[0].path) == (True, "pkg0/m7.py")
        assert_clean(index, repo)


@pytest.mark.parametrize("damage", ["no records", "no keywords", "no folder"])
@deletes_open_files
def test_index_files_may_vanish_while_in_use(repo, damage):
    write(repo, many_files(3))
    with Index(repo) as index:
        index.index()
        DAMAGE[damage](folder(repo))
        assert index.symbol("work_1_1").total == 1
        write(repo, {"new.py": function("later")})
        assert index.symbol("later").total == index.symbol("work_1_1").total == 1
        assert_clean(index, repo)


@deletes_open_files
def test_a_write_lock_that_was_deleted_with_the_index_is_taken_again(repo, home, monkeypatch):
    monkeypatch.setattr("freshdex.indexing.repository.KEEP_LOCK_SECONDS", 60)
    write(repo, many_files(3))
    with Index(repo) as index:
        index.index()
        shutil.rmtree(folder(repo))
        assert index.symbol("work_1_1").total == 1
        write(repo, {"new.py": function("later")})
        assert index.symbol("later").total == 1
        with closing(SqliteStore(home, repo)) as other, other.writing(0) as acquired:
            assert not acquired


def test_a_damaged_vector_cache_is_set_aside(repo, home, monkeypatch):
    write(repo, many_files(10))
    with Provider("openai") as provider:
        provider.use(monkeypatch)
        with Index(repo) as index:
            index.index()
        truncate(home / "vectors.sqlite", 0.3)
        with Index(repo) as index:
            assert index.search("work_7_3").total
            assert index.index().vector_coverage == 1
    assert (home / "vectors.sqlite.damaged").exists()


def test_a_newer_format_is_refused_and_left_alone(repo):
    write(repo, {"a.py": function("alpha")})
    with Index(repo) as index:
        index.index()
    records = folder(repo) / "records.sqlite"
    set_version(records, 999)
    before = records.read_bytes()
    with Index(repo) as index, pytest.raises(FreshdexError, match="newer freshdex") as caught:
        index.search("alpha")
    assert (caught.value.code, records.read_bytes()) == ("newer_format", before)


def test_an_older_format_is_rebuilt_and_keeps_its_vectors(repo, monkeypatch):
    write(repo, many_files(2))
    with Provider("openai") as provider:
        provider.use(monkeypatch)
        with Index(repo) as index:
            index.index()
        sent = len(provider.inputs)
        set_version(folder(repo) / "records.sqlite", -1)
        with Index(repo) as index:
            assert (index.index().vector_coverage, len(provider.inputs)) == (1, sent)
            assert_clean(index, repo)
