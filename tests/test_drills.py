"""The short form of each drill in bench/drills, and the faults that the full forms found."""

import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from drills.api import confined
from drills.soak import History
from indexes import assert_clean, folder, function, many_files
from providers import Provider
from services import gone, service  # noqa: F401
from support import until, write
from systems import deletes_open_files

from freshdex import Client, FreshdexError, Index
from freshdex.client import launch
from freshdex.core.places import Where
from freshdex.engine.engine import Engine
from freshdex.indexing import maintenance
from freshdex.languages import LANGUAGES
from freshdex.parsing import headings
from freshdex.parsing.pool import ParsePool
from freshdex.store.sqlite.store import SqliteStore
from freshdex.workspace import config

DRILLS = Path(__file__).parents[1] / "bench" / "drills"
SHORT = {"kills": 5, "disk": 2, "soak": 3, "api": 4, "chunker": 8, "limits": 8, "saved": 12}


@pytest.mark.parametrize("drill", SHORT)
@pytest.mark.skipif(sys.platform != "linux", reason="the drills need Linux")
def test_a_short_drill_finds_no_fault(drill):
    done = subprocess.run([sys.executable, DRILLS, drill, str(SHORT[drill])], capture_output=True, text=True)
    assert (done.returncode, done.stdout.splitlines()[-1:]) == (0, [f"{drill}: 0 faults"]), done.stdout + done.stderr


@pytest.mark.parametrize("value", ["/", "../..", "a/.../../..", "~", "https://example.invalid/a.git", ""])
def test_generated_places_stay_in_the_scratch_folder(repo, value):
    body = confined({"source": value, "root": value, "path": value, "paths": [value], "query": value}, repo)
    assert body.pop("query") == value
    assert all(Path(place).resolve().is_relative_to(repo) for place in [*body.pop("paths"), *body.values()])


def test_the_soak_allows_only_what_the_disk_held_during_a_query(monkeypatch):
    history, clock = History(), iter(range(6))
    with monkeypatch.context() as patch:
        patch.setattr("time.monotonic", lambda: next(clock))
        for version, atomic in (("a", True), ("b", True), ("c", False)):
            with history.changing({0: version}, atomic):
                pass
    spans = ((1.2, 1.8), (1.2, 2.5), (3.2, 3.8), (3.2, 4.5), (6, 7))
    assert [history.allowed(0, *span) for span in spans] == [{"a"}, {"a", "b"}, {"b"}, {"b", "c", None}, {"c"}]


def test_records_that_are_emptied_while_in_use_are_rebuilt(repo):
    with Index(write(repo, many_files(3))) as index:
        index.index()
        os.truncate(folder(repo) / "records.sqlite", 0)
        assert index.symbol("work_1_1").total == 1
        assert_clean(index, repo)


@deletes_open_files
def test_deleting_the_journals_while_in_use_loses_no_vector(repo, home, monkeypatch):
    with Provider() as provider:
        provider.use(monkeypatch)
        with Index(write(repo, many_files(3))) as index:
            index.index()
            for path in list(home.rglob("*.sqlite-*")):
                path.unlink()
            write(repo, {"new.py": function("later")})
            assert index.index().vector_coverage == 1
            with Index(repo) as other:
                assert other.index().vector_coverage == 1
            assert_clean(index, repo)
        assert len(provider.inputs) == len(set(provider.inputs))
    assert not list(home.rglob("*.damaged"))


def test_clean_sets_a_damaged_cache_aside(home):
    (home / "vectors.sqlite").write_bytes(b"no" * 5000)
    assert maintenance.clean() == ([], 0)
    assert (home / "vectors.sqlite.damaged").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can cap a heap")
def test_a_file_that_takes_too_much_memory_to_parse_is_cut_by_lines():
    hungry = b"def first(): pass\nx = " + b"(a, " * 600_000
    with closing(ParsePool(1)) as pool:
        [(_, parsed)] = pool.submit([("a.py", hungry, "")], 300).result()
    assert (parsed.facts.symbols, parsed.status, parsed.text) == ([], "failed", hungry)


def test_blank_lines_at_the_end_of_a_document_change_no_section():
    text = b"# One\n\ntext\n\n## Two\n\nmore\n"
    find_headings = LANGUAGES["markdown"].find_headings
    assert headings.sections(text + b"\n  \n\n", find_headings) == headings.sections(text, find_headings)


def test_a_slow_failure_ends_the_wait_for_an_index(repo, monkeypatch):
    def full(*_):
        raise FreshdexError("storage", "The disk is full.")

    commit = SqliteStore.commit
    monkeypatch.setattr(SqliteStore, "commit", full)  # a commit is retried for longer than a status waits
    where = Where((str(write(repo, many_files(1))),))
    with closing(Engine(config.load(), serve=True)) as engine:
        engine.index(where)
        assert until(lambda: engine.status(where)[0].error, 20) == "The disk is full."
        monkeypatch.setattr(SqliteStore, "commit", commit)
        until(lambda: engine.status(where)[0].status == "watching")


def test_a_service_whose_record_is_lost_can_be_reached_and_stopped(repo, home, service):  # noqa: F811
    service.start()
    process = service.process
    for damage in (lambda record: record.write_text('{"format'), Path.unlink):
        damage(home / "service.json")
        assert Client(write(repo, many_files(1))).symbol("work_0_0").total == 1
    assert launch.stop()
    until(lambda: gone(process))


@deletes_open_files
def test_a_service_whose_state_folder_is_deleted_ends(home, service, monkeypatch):  # noqa: F811
    monkeypatch.setenv("FRESHDEX_SERVICE__UNLOAD_SECONDS", "0.2")
    service.start()
    process = service.process
    shutil.rmtree(home, ignore_errors=True)
    until(lambda: gone(process), 30)
