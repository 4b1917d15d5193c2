"""The disk decides: whatever happens to the files, the index ends as a clean build would."""

import os
import random
import shutil
import sqlite3
import threading
from contextlib import closing

import pytest
from indexes import assert_clean, contents, folder, function, many_files, paths
from providers import Provider
from support import commit, git, until, write
from systems import is_private

from freshdex import FreshdexError, Index, languages, render
from freshdex.api.operations import Symbols
from freshdex.api.query import Query
from freshdex.core import stats
from freshdex.core.settings import IndexSettings
from freshdex.indexing.reconcile import Run, reconcile
from freshdex.parsing import pool
from freshdex.store.keywords import KeywordIndex
from freshdex.store.sqlite.store import SqliteStore
from freshdex.workspace import reading
from freshdex.workspace.policy import Policy


@pytest.fixture
def parsed(monkeypatch):
    """The paths that are sent to the parse pool."""
    seen, submit = [], pool.ParsePool.submit

    def spy(self, files, seconds):
        seen.extend(path for path, *_ in files)
        return submit(self, files, seconds)

    monkeypatch.setattr(pool.ParsePool, "submit", spy)
    return seen


def mutate(root, rng, step):
    files = sorted(path for path in root.rglob("*") if path.is_file() and ".git" not in path.parts)
    sources = [path for path in files if path.name != ".gitignore"]
    place = rng.choice(["", "src/", "src-old/", "src/deep/", "lib/"])
    new = f"{place}f{rng.randrange(12)}.{rng.choice(['py', 'md', 'log'])}"
    action = rng.choice(["write", "write", "edit", "edit", "rename", "delete", "ignore", "folder", "binary", "commit"])
    if action == "write" or not sources:
        write(
            root, {new: "\n\n".join(function(f"f{step}_{at}", rng.randrange(1, 30)) for at in range(rng.randrange(6)))}
        )
    elif action == "edit":
        with rng.choice(sources).open("a") as file:
            file.write(function(f"added{step}"))
    elif action == "rename":
        (root / new).parent.mkdir(parents=True, exist_ok=True)
        rng.choice(sources).replace(root / new)
    elif action == "delete":
        rng.choice(sources).unlink()
    elif action == "ignore":
        rules = rng.sample(["*.log", "deep/", "f1*", "!f10.py", "/lib", "*.md"], rng.randrange(3))
        write(root, {rng.choice([".gitignore", "src/.gitignore", ".git/info/exclude"]): "\n".join(rules)})
    elif action == "folder":
        shutil.rmtree(root / "lib", ignore_errors=True)
        if (root / "src").exists():
            (root / "src").rename(root / "lib")
    elif action == "binary":
        write(root, {new: bytes(range(256)) * 4})
    else:
        commit(root)


@pytest.mark.parametrize("seed", range(4))
def test_random_changes_and_restarts_end_equal_to_a_clean_build(repo, seed):
    rng, index = random.Random(seed), Index(repo)
    for step in range(90):
        mutate(repo, rng, step)
        if rng.random() < 0.5:
            assert index.search("step").fresh
        if rng.random() < 0.1:
            index.close()
            mutate(repo, rng, -step)
            index = Index(repo)
        if step % 30 == 29:
            assert_clean(index, repo)
    index.close()


def test_only_changed_files_are_parsed(repo, parsed):
    write(repo, many_files(5, 2))
    with Index(repo) as index:
        index.index()
    parsed.clear()
    write(repo, {"pkg1/m1.py": function("changed")})
    os.utime(repo / "pkg2/m2.py")
    with Index(repo) as index:
        assert paths(index.symbol("changed")) == ["pkg1/m1.py"]
    assert parsed == ["pkg1/m1.py"]


def test_a_rewrite_with_the_same_size_and_time_is_seen_after_a_restart(repo):
    file = write(repo, {"a.py": function("alpha")}) / "a.py"
    before = file.stat()
    with Index(repo) as index:
        assert index.symbol("alpha").total == 1
    file.write_text(function("gamma"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    with Index(repo) as index:
        assert (index.symbol("alpha").total, index.symbol("gamma").total) == (0, 1)


def test_a_new_extractor_parses_only_its_language_again_and_makes_no_vector(repo, parsed, monkeypatch):
    write(repo, {"A.kt": "fun alpha() {}\n", "b.py": function("beta"), "c.md": "# Gamma\n"})
    with Provider("openai") as provider:
        provider.use(monkeypatch)
        with Index(repo) as index:
            until(lambda: index.index() and all(stamps(repo)))
        parsed.clear()
        inputs_before = len(provider.inputs)

        versions = {language: languages.extractor_version(language) for language in languages.LANGUAGES}
        versions["kotlin"] += 1
        monkeypatch.setattr(languages, "extractor_version", versions.__getitem__)
        for _ in range(2):
            with Index(repo) as index:
                assert index.index().vector_coverage == 1
                assert paths(index.symbol("alpha")) == ["A.kt"]
    assert (parsed, len(provider.inputs)) == (["A.kt"], inputs_before)


def test_a_file_in_a_language_that_only_another_release_has_is_parsed_again(repo):
    with Index(write(repo, {"a.unheardof": "needle"})) as index:
        index.index()
    with closing(sqlite3.connect(folder(repo) / "records.sqlite")) as db, db:
        db.execute("UPDATE files SET language = 'unheardof'")
    with Index(repo) as index:
        assert [file.language for file in index.files()] == ["text"]


def test_force_parses_unchanged_files(repo, parsed):
    with Index(write(repo, {"a.py": function("alpha")})) as index:
        index.index()
        index.index(force=True)
    assert parsed == ["a.py", "a.py"]


def test_a_file_that_an_event_names_is_read_even_if_its_stamp_is_the_same(repo, home, monkeypatch):
    monkeypatch.setattr(reading, "stamp", lambda _: "a file system whose times never change")
    monkeypatch.setattr(reading, "too_recent", lambda *_: False)
    settings = IndexSettings()

    with closing(SqliteStore(home, repo)) as store, closing(pool.ParsePool(1)) as workers, store.writing(0):

        def changed_by(named):
            run = Run(repo, store, workers, settings, Policy(repo, settings), "", threading.Event())
            reconcile(run, named)
            return run.changed

        write(repo, {"a.py": function("alpha")})
        assert changed_by({""}) == ["a.py"]
        write(repo, {"a.py": function("gamma")})
        assert changed_by({""}) == []
        assert changed_by({"a.py"}) == ["a.py"]


def test_an_unreadable_folder_keeps_its_records_unless_they_are_excluded(repo, monkeypatch):
    lstat = stats.lstat

    def lstat_outside_locked(path, **options):  # root may read a folder whatever its mode
        if str(path).startswith(f"{repo}/locked/") and str(path).endswith(".py"):
            raise PermissionError(13, "Permission denied")
        return lstat(path, **options)

    write(repo, dict.fromkeys(["locked/a.py", "locked/b.py", "locked-not/c.py"], function("needle")))
    with Index(repo) as index:
        index.index()
    (repo / "locked-not/c.py").unlink()
    write(repo, {".freshdex.toml": '[index]\nexclude = ["b.py"]\n'})
    monkeypatch.setattr(stats, "lstat", lstat_outside_locked)

    with Index(repo) as index:
        results = index.symbol("needle")
    assert (paths(results), results.fresh) == (["locked/a.py"], False)
    assert "Some folders cannot be read" in " ".join(results.notes)


def test_an_answer_from_lagging_keywords_is_not_fresh(repo, monkeypatch):
    monkeypatch.setattr("freshdex.store.sqlite.store._KEYWORD_WAIT", 0)
    with Index(write(repo, {"a.py": function("alpha")})) as index:
        assert index.symbol("alpha").fresh

        with monkeypatch.context() as stalled:
            stalled.setattr(KeywordIndex, "follow", lambda *_, **__: None)
            write(repo, {"b.py": function("gamma")})
            results = index.symbol("gamma")
        assert (results.total, results.fresh) == (0, False)
        assert "keyword index is being rewritten" in " ".join(results.notes)


def test_a_new_worktree_parses_only_what_differs(repo, parsed):
    commit(write(repo, many_files(6, 2)))
    write(repo, {"only_here.py": function("untracked")})
    with Index(repo) as index:
        index.index()
    git(repo, "worktree", "add", "-q", repo / "nested")
    write(repo / "nested", {"pkg1/m1.py": function("different")})
    parsed.clear()
    with Index(repo / "nested") as nested, Index(repo) as index:
        assert paths(nested.symbol("different")) == ["pkg1/m1.py"]
        assert parsed == ["pkg1/m1.py"]
        assert nested.symbol("untracked").total == index.symbol("different").total == 0
        assert index.symbol("work_2_0").total == 1
        assert_clean(nested, repo / "nested")


def test_newly_ignored_text_leaves_every_kind_of_search(repo):
    write(repo, {"gen/a.py": function("needle") + "needle(1)\n", "b.py": function("other")})
    with Index(repo) as index:
        queries = (index.search, index.grep, index.symbol, index.refs)
        assert [paths(ask("needle")) for ask in queries] == [["gen/a.py"]] * 4
        write(repo, {".gitignore": "gen/\n"})
        assert [paths(ask("needle")) for ask in queries] == [[]] * 4
        assert "gen/a.py" not in paths(index.outline())
        assert "ignored by git" in " ".join(index.search("needle", paths="gen").notes)


def test_patterns_in_settings_choose_the_files(repo, home):
    write(repo, {"a.py": "x", "b.js": "x", "vendor/c.py": "x", "docs/d.py": "x"})
    write(home, {"config.toml": '[index]\ninclude = ["*.py"]\nexclude = ["vendor/"]\n'})
    with Index(repo) as index:
        assert [each.path for each in index.files()] == ["a.py", "docs/d.py"]
        write(repo, {".freshdex.toml": '[index]\nexclude = ["docs"]\n[embedding]\nbase_url = "http://localhost:1"\n'})
        assert [each.path for each in index.files()] == ["a.py"]
        assert "embedding.base_url" in " ".join(index.search("x").notes)
        write(repo, {".freshdex.toml": "[index"})
        with pytest.raises(FreshdexError, match=r"\.freshdex\.toml is not valid TOML"):
            index.search("x")
        (repo / ".freshdex.toml").unlink()
        assert_clean(index, repo)


def test_a_changed_size_limit_applies_to_unchanged_files(repo, monkeypatch):
    write(repo, {"big.txt": "word " * 100})
    for limit, state in ((100, "skipped"), (1000, "indexed"), (100, "skipped")):
        monkeypatch.setenv("FRESHDEX_INDEX__MAX_FILE_BYTES", str(limit))
        with Index(repo) as index:
            until(lambda: index.index().status == "ready")
            assert [each.state for each in index.files()] == [state]


def test_a_reader_sees_a_files_old_chunks_or_its_new_ones(repo):
    def save(version):
        write(repo, {"next": "\n\n".join(function(f"part_{at}", 25, version) for at in range(8))})
        (repo / "next").replace(repo / "a.py")

    write(repo, {".gitignore": "next"})
    save(0)
    stop = threading.Event()
    with Index(repo) as writer, Index(repo) as reader:
        chunks = writer.search("part", k=100, globs="*.py").total

        def edit():
            version = 0
            while not stop.is_set():
                save(version := version % 9 + 1)
                writer.search("part")

        thread = threading.Thread(target=edit)
        thread.start()
        versions = set()
        try:
            for round in range(100_000):
                hits = reader.search("part", k=100, globs="*.py", wait=0).results
                seen = {hit.text.split("x * ")[1][0] for hit in hits}
                assert (len(hits), len(seen)) == (chunks, 1)
                versions |= seen
                if round > 200 and len(versions) > 5:
                    break
        finally:
            stop.set()
            thread.join()


def test_a_transient_write_failure_is_retried_and_a_lasting_one_reported(repo, monkeypatch):
    failures, commit_to_store = [2], SqliteStore.commit

    def flaky(self, *args):
        failures[0] -= 1
        if failures[0] >= 0:
            raise FreshdexError("storage", "The disk is busy.")
        commit_to_store(self, *args)

    monkeypatch.setattr(SqliteStore, "commit", flaky)
    write(repo, {"a.py": function("first")})
    with Index(repo) as index:
        assert index.search("first").fresh
        failures[0] = 1000
        write(repo, {"b.py": function("second")})
        stale = index.symbol("second")
        assert (stale.fresh, stale.total) == (False, 0)
        shown = render.answer(Query(Symbols("second")), stale)
        assert "The disk is busy." in shown and "building" not in shown
        assert index.status().status == "error"
        failures[0] = 0
        assert index.symbol("second").total == 1
        assert index.status().error is None


def test_no_match_and_still_building_are_different_answers(repo):
    write(repo, many_files(150))
    with Index(repo) as index:
        assert index.status().status == "initializing"
        early = index.search("zebra", wait=0)
        assert not early.fresh
        assert "Still indexing" in early.notes[0]
        progress = []
        until(lambda: progress.append((status := index.status()).indexing_progress) or status.status == "ready")
        assert progress == sorted(progress)
        assert progress[0] >= 0 and progress[-1] == 1
        done = index.search("zebra")
        assert (done.fresh, done.total, done.notes) == (True, 0, ())


def test_an_empty_folder_is_ready_and_has_no_answer(tmp_path):
    with Index(tmp_path) as index:
        assert (index.search("anything").fresh, index.grep("a").total, index.outline().total) == (True, 0, 0)
        status = index.index()
        assert (status.status, status.total_files, status.indexing_progress) == ("ready", 0, 1)


def test_a_restart_with_no_change_writes_nothing_and_nothing_is_written_into_the_repository(repo, home, parsed):
    write(repo, {**many_files(3, 2), "blob.dat": bytes(range(256))})
    before = sorted(repo.rglob("*"))
    with Index(repo) as index:
        until(lambda: index.index() and all(stamps(repo)))
    parsed.clear()
    held, written = contents(repo), (folder(repo) / "records.sqlite").stat().st_mtime_ns
    with Index(repo) as index:
        assert index.search("work").total
    assert (parsed, contents(repo), (folder(repo) / "records.sqlite").stat().st_mtime_ns) == ([], held, written)
    assert sorted(repo.rglob("*")) == before
    assert is_private(home)


def stamps(root):
    store = SqliteStore(folder(root).parents[1], root)
    with store.snapshot() as snapshot:
        found = [record.stamp for record in snapshot.files()]
    store.close()
    return found
