"""A save takes a short way: it asks git nothing, and its keywords stay in memory until the write lock is given up."""

import sys
from contextlib import closing

import pytest
from stores import commit as commit_to
from stores import file, found
from support import commit, git, write

from freshdex import Index
from freshdex.indexing import reconcile
from freshdex.store.keywords import KeywordIndex
from freshdex.store.sqlite.store import SqliteStore, folder_of


@pytest.mark.parametrize("watcher", ["auto", "portable"])
def test_a_file_that_git_no_longer_lists_leaves_though_it_was_saved(repo, monkeypatch, watcher):
    monkeypatch.setenv("FRESHDEX_SERVICE__WATCHER", watcher)
    write(repo, {".gitignore": "*.log\n", "d/forced.log": "needle", "d/later.txt": "needle", "kept.txt": "needle"})
    git(repo, "add", "-f", "d/forced.log")
    with Index(repo) as index:
        assert index.grep("needle").total == 3
        git(repo, "rm", "-qf", "--cached", "d/forced.log")
        write(repo, {"d/forced.log": "needle 2"})
        assert index.grep("needle").total == 2
        write(repo, {".git/info/exclude": "later.txt\n", "d/later.txt": "needle 2"})
        assert [hit.path for hit in index.grep("needle").results] == ["kept.txt"]


@pytest.mark.skipif(sys.platform != "linux", reason="polling names the folder too, while that is new")
def test_a_save_lists_no_files(repo, monkeypatch):
    commit(write(repo, {"a.txt": "one"}))
    with Index(repo) as index:
        assert index.grep("one").total == 1
        monkeypatch.setattr(reconcile, "list_files", None)
        write(repo, {"a.txt": "two"})
        results = index.grep("two")
    assert (results.total, results.fresh) == (1, True)


def test_keywords_in_memory_hide_the_old_text_and_reach_the_disk(home, repo):
    def on_disk(version):
        return KeywordIndex(folder_of(home, repo) / "keywords").read(version)

    with closing(SqliteStore(home, repo)) as store:
        commit_to(store, file("a", "old word", "word"), file("b", "other word"), file("c", "gone"))
        with store.writing(10):
            store.commit([file("a", "brief word")], ["c"], {}, 1.0)
            store.commit([file("a", "new word")], [], {}, 1.0)
            with store.snapshot() as snapshot:
                assert found(snapshot, "word") == ["new word", "other word"]
                assert found(snapshot, "old") == found(snapshot, "brief") == found(snapshot, "gone") == []
                assert len(snapshot.keywords.files_with("defines", "n1")) == snapshot.keywords.size == 2
                assert (snapshot.keywords.frequency("word"), snapshot.keywords.count("code")) == (2, 2)
                assert on_disk(snapshot.version).version < snapshot.version

        saved = on_disk(snapshot.version)
        assert (saved.version, saved.size, len(saved.files_with("body", "word"))) == (snapshot.version, 2, 2)


def test_the_end_of_a_build_goes_to_the_disk_with_the_rest(home, repo):
    with closing(SqliteStore(home, repo)) as store, store.writing(10):
        store.commit([file("a", "first word")], [], {}, 0.5)
        store.commit([file("b", "last word")], [], {}, 1.0)
        with store.snapshot() as snapshot:
            assert KeywordIndex(folder_of(home, repo) / "keywords").read(snapshot.version).size == 2
