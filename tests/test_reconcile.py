"""The disk decides: whatever happens to the files, the index ends as a clean build would."""

import os
import random
import shutil
import threading

import pytest
from indexes import assert_clean, contents, folder, function, many_files, paths
from support import commit, git, until, write

from freshdex import FreshdexError, Index, render
from freshdex.api.operations import Symbols
from freshdex.api.query import Query
from freshdex.indexing import pool
from freshdex.store.sqlite.store import SqliteStore


@pytest.fixture
def parsed(monkeypatch):
    """The paths that are sent to the parse pool."""
    seen, submit = [], pool.ParsePool.submit

    def spy(self, files, seconds):
        seen.extend(path for path, _ in files)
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
    assert home.stat().st_mode & 0o077 == 0


def stamps(root):
    store = SqliteStore(folder(root).parents[1], root)
    with store.snapshot() as snapshot:
        found = [record.stamp for record in snapshot.files()]
    store.close()
    return found
