"""Nothing is embedded twice. A local server counts the inputs, and gets whole chunks, so every edit shows."""

import random
import sqlite3
import time
from contextlib import closing

import pytest
from indexes import folder, function, many_files, python
from providers import Provider
from support import commit, git, write

from freshdex import Index
from freshdex.engine.engine import Engine
from freshdex.store import Damaged
from freshdex.store.sqlite import cache
from freshdex.store.sqlite.store import SqliteStore
from freshdex.workspace import config


@pytest.fixture
def provider(monkeypatch):
    with Provider("openai") as server:
        server.use(monkeypatch)
        yield server


def embedded(provider, root):
    before = len(provider.inputs)
    with Index(root) as index:
        assert index.index().vector_coverage == 1
    return len(provider.inputs) - before


def test_editing_two_of_a_hundred_large_functions_embeds_two(repo, provider):
    functions = [function(f"job_{at}", 22) for at in range(100)]
    assert embedded(provider, write(repo, {"a.py": "\n\n".join(functions)})) == 100
    functions[10], functions[70] = function("job_10", 23, 5), function("job_70", 21, 5)
    assert embedded(provider, write(repo, {"a.py": "\n\n".join(functions)})) == 2


def test_growing_a_small_function_or_inserting_at_the_top_embeds_at_most_three(repo, provider):
    rng = random.Random(0)
    functions = [function(f"job_{at}", 1) for at in range(300)]
    assert embedded(provider, write(repo, {"a.py": "\n\n".join(functions)})) > 10
    for lines in (2, 3, 5, 10, 20, 30):
        at = rng.randrange(300)
        functions[at] = function(f"job_{at}", lines)
        assert 1 <= embedded(provider, write(repo, {"a.py": "\n\n".join(functions)})) <= 3
    assert embedded(provider, write(repo, {"a.py": "import os\n" * 20 + "\n\n".join(functions)})) <= 3


def test_a_touch_rename_branch_switch_or_second_checkout_embeds_nothing_again(repo, provider, tmp_path):
    commit(write(repo, many_files(4, 5)))
    assert embedded(provider, repo) > 4
    (repo / "pkg0/m0.py").touch()
    assert embedded(provider, repo) == 0
    git(repo, "switch", "-qc", "other")
    commit(write(repo, {"pkg1/m1.py": function("elsewhere")}))
    assert embedded(provider, repo) == 1
    git(repo, "switch", "-q", "main")
    assert embedded(provider, repo) == 0
    git(repo, "mv", "pkg2", "renamed")
    assert embedded(provider, repo) == 0
    git(repo, "clone", "-q", ".", tmp_path / "second")
    assert embedded(provider, tmp_path / "second") == 0
    with Index(repo) as index:
        assert index.index(force=True).vector_coverage == 1
    assert len(provider.inputs) == len(set(provider.inputs))


def test_two_processes_share_the_work(repo, provider):
    write(repo, many_files(30))
    others = [python("print(index.index().vector_coverage)", repo) for _ in range(2)]
    assert [each.communicate()[0] for each in others] == ["1.0\n"] * 2
    assert len(provider.inputs) == len(set(provider.inputs)) > 100


def test_source_is_embedded_before_tests_and_docs(repo, provider, monkeypatch):
    monkeypatch.setenv("FRESHDEX_EMBEDDING__BATCH_SIZE", "1")
    monkeypatch.setenv("FRESHDEX_EMBEDDING__CONCURRENCY", "1")
    write(
        repo,
        {
            f"{kind}{at}.{end}": f"# {kind} {at}"
            for at in range(8)
            for kind, end in [("a", "md"), ("test_", "py"), ("z", "py")]
        },
    )
    embedded(provider, repo)
    assert [text.split("# ")[1][0] for text in provider.inputs] == ["z"] * 8 + ["t"] * 8 + ["a"] * 8


def test_a_search_makes_no_vectors_and_says_that_they_are_missing(repo, provider):
    with Index(write(repo, {"a.py": function("needle")})) as index:
        results = index.search("needle")
    assert (results.total, results.vector_coverage, provider.requests) == (1, 0, [])
    assert "freshdex index" in results.notes[0]


@pytest.fixture
def clean(monkeypatch):
    """Runs `freshdex clean` some days from now, and gives the number of vectors dropped."""

    def clean_after(days):
        monkeypatch.setattr(cache, "_today", lambda: int(time.time() // 86400) + days)
        with closing(Engine(config.load())) as engine:
            return engine.clean()[1]

    return clean_after


def test_clean_drops_only_vectors_that_no_index_has_held_for_thirty_days(repo, provider, clean):
    embedded(provider, write(repo, {"kept.py": function("kept"), "gone.py": function("gone")}))
    assert clean(40) == 0
    (repo / "gone.py").unlink()
    embedded(provider, repo)
    assert (clean(69), clean(71)) == (0, 1)
    assert embedded(provider, repo) == 0


def test_the_thirty_days_begin_when_a_file_is_removed(repo, provider, clean, monkeypatch):
    embedded(provider, write(repo, {"gone.py": function("gone")}))
    monkeypatch.setattr(cache, "_today", lambda: int(time.time() // 86400) + 100)
    (repo / "gone.py").unlink()
    embedded(provider, repo)
    assert (clean(129), clean(131)) == (0, 1)


def test_clean_keeps_the_summaries_of_indexed_files(repo, home, clean):
    with Index(write(repo, {"a.py": function("kept")})) as index:
        index.index()
    with closing(SqliteStore(home, repo)) as store:
        digest = store.records_at(["a.py"])["a.py"].digest
        for key in (digest, b"of no file"):
            store.save_summary("chat", key, "A summary.")
        clean(40)
        assert list(store.summaries("chat", [digest, b"of no file"])) == [digest]


@pytest.mark.parametrize("set_aside", [False, True])
@pytest.mark.parametrize("trouble", ["older", "damaged"])
def test_clean_keeps_the_vectors_of_an_index_that_awaits_its_rebuild(repo, home, provider, clean, trouble, set_aside):
    embedded(provider, write(repo, {"kept.py": function("kept"), "gone.py": function("gone")}))
    (repo / "gone.py").unlink()
    embedded(provider, repo)

    records = folder(repo) / "records.sqlite"
    if trouble == "older":
        with closing(sqlite3.connect(records)) as db:
            db.execute("PRAGMA user_version = 1")
    else:
        records.write_bytes(b"no" * 5000)
    if set_aside:  # as by a search that was interrupted
        with closing(SqliteStore(home, repo)) as store:
            with pytest.raises(Damaged):
                store.totals()
            store.recover()

    # An older index still tells which vectors it needs. A damaged one may need any.
    assert (clean(40), clean(80)) == (1 if trouble == "older" else 0, 0)
    assert embedded(provider, repo) == 0
    assert clean(120) == (0 if trouble == "older" else 1)
    assert not [*folder(repo).glob("*.damaged*"), *folder(repo).glob("*.outdated*")]
