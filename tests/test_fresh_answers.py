"""An answer that says it is fresh is right: beside other processes, after a fork, and through links and mappings."""

import json
import mmap
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from indexes import function, paths
from providers import Provider
from services import FILES, service  # noqa: F401
from shell import run
from support import commit, until, write
from systems import needs_fork
from workspaces import add_submodule, make_repo

from freshdex import Client, Index
from freshdex.core import stats
from freshdex.workspace import config, reading

NEEDLES = {"src/a.py": "needle = 1\n", "docs/b.md": "needle\n" * 40}
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's leases")


def rest(*files):
    """Waits until the files' stamps can be trusted."""
    until(lambda: not any(reading.too_recent(stats.lstat(file), time.time_ns()) for file in files))


@pytest.fixture(params=["exclude", "include", "size", "git"])
def without_docs(request, tmp_path):
    """Variables under which only src/a.py is indexed."""
    write(tmp_path, {"ignore": "docs/\n", "gitconfig": f"[core]\nexcludesFile = {tmp_path.as_posix()}/ignore\n"})
    return {
        "exclude": {"FRESHDEX_INDEX__EXCLUDE": "docs/"},
        "include": {"FRESHDEX_INDEX__INCLUDE": "*.py"},
        "size": {"FRESHDEX_INDEX__MAX_FILE_BYTES": "100"},
        "git": {"GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig")},
    }[request.param]


def test_another_process_takes_nothing_from_an_answer(repo, without_docs):
    with Index(write(repo, NEEDLES)) as index:
        assert paths(index.grep("needle")) == ["docs/b.md", "src/a.py"]
        assert run("grep", "-l", "needle", "--no-service", cwd=repo, **without_docs).stdout == "src/a.py\n"
        assert paths(index.grep("needle")) == ["docs/b.md", "src/a.py"]


def test_another_process_adds_nothing_to_an_answer_or_an_upload(service, repo, home, monkeypatch):  # noqa: F811
    write(repo, NEEDLES)
    with Provider() as provider, monkeypatch.context() as patch:
        provider.use(patch)
        patch.setenv("FRESHDEX_INDEX__EXCLUDE", "docs/")
        client = Client(repo)
        client.index()
        patch.undo()
        assert run("grep", "-l", "needle", "--no-service", cwd=repo).stdout == "docs/b.md\nsrc/a.py\n"
        write(repo, {"src/a.py": "needle = 2\n"})
        assert paths(client.grep("needle")) == ["src/a.py"]
        until(lambda: len(provider.inputs) > 1 and not client.status().embedding)
        assert all("needle =" in text for text in provider.inputs)
    assert len(list(home.glob("indexes/*"))) == 2
    run("clean")
    assert len(list(home.glob("indexes/*"))) == 1
    assert paths(client.grep("needle")) == ["src/a.py"]


def test_processes_in_turn_share_one_copy(repo, home):
    write(repo, NEEDLES)
    assert run("grep", "-l", "needle", "--no-service", cwd=repo, FRESHDEX_INDEX__EXCLUDE="docs/").stdout == "src/a.py\n"
    with Index(repo) as first, Index(repo) as second:
        assert paths(first.grep("needle")) == paths(second.grep("needle")) == ["docs/b.md", "src/a.py"]
    assert len(list(home.glob("indexes/*"))) == 1


@linux
def test_a_query_waits_for_a_save_that_another_query_has_just_drained(repo, monkeypatch):
    from freshdex.workspace.inotify import InotifyWatcher

    drain, drained, resume = InotifyWatcher.drain, threading.Event(), threading.Event()

    def pausing(watcher):
        dirty = drain(watcher)
        if dirty:
            drained.set()
            resume.wait(60)
        return dirty

    with Index(write(repo, NEEDLES)) as index, ThreadPoolExecutor(2) as pool:
        index.files()
        monkeypatch.setattr(InotifyWatcher, "drain", pausing)
        write(repo, {"new.py": "latecomer = 1\n"})
        first = pool.submit(index.grep, "latecomer")
        assert drained.wait(60)
        second = pool.submit(index.grep, "latecomer")
        wait([second], 0.5)  # time enough to give a wrong answer
        resume.set()
        assert first.result().total == second.result().total == 1


FORKING = """
import os, sys, threading, pathlib, freshdex
root = pathlib.Path(sys.argv[1])
index = freshdex.Index(root)
index.grep("first")
"""


def forked(code, root):
    done = subprocess.run([sys.executable, "-c", FORKING + code, root], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


@needs_fork
def test_an_index_works_in_a_forked_child_and_its_parent_stays_fresh(repo):
    code = """
for name in ("second", "third"):
    (root / f"{name}.py").write_text(f"{name} = 1")
    if not (child := os.fork()):
        print(index.symbol(name).total, freshdex.Index(root).grep(name).total, flush=True)
        sys.exit()  # with every finalizer
    assert os.waitpid(child, 0)[1] == 0
    (root / "later.py").write_text(f"{name} += 1")
    print((found := index.grep(name)).total, found.fresh, flush=True)
"""
    assert forked(code, write(repo, {"first.py": "first = 1\n"})) == ["1 1", "2 True"] * 2


@needs_fork
def test_a_child_forked_in_the_middle_of_a_call_says_why_it_cannot_work(repo):
    code = """
with index._using():  # as while another thread is in a query
    if not (child := os.fork()):
        try:
            index.grep("first")
        except freshdex.FreshdexError as error:
            print(error, flush=True)
        os._exit(0)
os.waitpid(child, 0)
print(index.grep("first").total)
"""
    reason, total = forked(code, write(repo, {"first.py": "first = 1\n"}))
    assert "forked" in reason and total == "1"


@pytest.mark.parametrize("linked_first", [True, False])
@pytest.mark.parametrize("other", ["copy/b.py", "b.py", "b.ignored"])
def test_a_write_through_a_hard_link_is_seen_under_every_name(repo, other, linked_first):
    write(repo, {"src/a.py": "old = 1\n", ".gitignore": "*.ignored\n"})
    with Index(repo) as index:
        if not linked_first:
            index.grep("old")
        (repo / other).parent.mkdir(exist_ok=True)
        (repo / other).hardlink_to(repo / "src/a.py")
        if linked_first:
            index.grep("old")
        for word, name in (("new", other), ("newer", "src/a.py"), ("newest", other)):
            (repo / name).write_text(f"{word} = 1\n")
            assert paths(index.grep(f"{word} =", paths="src")) == ["src/a.py"]
            assert paths(index.grep(f"{word} =")) == sorted({"src/a.py", other} - {"b.ignored"})


def test_a_write_through_a_hard_link_outside_the_root_is_seen(repo, tmp_path):
    outside = tmp_path / "outside.py"
    outside.hardlink_to(write(repo, {"a.py": "old = 1\n"}) / "a.py")
    rest(outside)
    with Index(repo) as index:
        assert index.grep("old").total == 1
        outside.write_text("new = 1\n")
        assert index.grep("new").total == 1


@linux
@pytest.mark.parametrize("restart", [False, True])
def test_a_second_write_to_a_mapped_page_is_seen(repo, monkeypatch, restart):
    monkeypatch.setenv("FRESHDEX_SERVICE__WATCHER", "portable")
    file = write(repo, {"a.py": "aaaa = 1\n"}) / "a.py"
    with Index(repo) as index:
        with file.open("r+b") as opened, mmap.mmap(opened.fileno(), 0) as mapped:
            opened.close()
            mapped[:4] = b"bbbb"
            rest(file)
            assert index.grep("bbbb").total == 1
            mapped[:4] = b"cccc"
        with Index(repo) if restart else index as again:
            assert again.grep("cccc").total == 1


@pytest.mark.parametrize("models", ["none", "vectors", "reranker"])
def test_pages_are_slices_of_one_order(repo, monkeypatch, models):
    words = ["session", "cookie", "session cookie", "jar", "cookie jar of the session"]
    files = {
        f"{folder}/m{number}.py": function(f"work_{number}", number % 9) + f"    # {words[number % 5]}\n" * (number % 4)
        for folder in ("src", "tests")
        for number in range(260)
    }
    with Provider() as provider, Provider("cohere") as reranker:
        if models == "vectors":
            provider.use(monkeypatch)
        elif models == "reranker":
            reranker.use(monkeypatch, "rerank")
        with Index(write(repo, files)) as index:
            index.index()
            for ask in (
                lambda **page: index.search("session cookie", **page),
                lambda **page: index.related("src/m7.py", **page),
            ):
                whole = ask(k=1000)
                places = [(hit.path, hit.start_line) for hit in whole.results]
                assert len(set(places)) == len(places) > 280 and not whole.truncated
                assert [hit.score for hit in whole.results] == sorted(
                    (hit.score for hit in whole.results), reverse=True
                )
                for k, offsets in ((20, range(0, len(places), 20)), (1, [0, 9, len(places) - 1]), (10, [0])):
                    for offset in offsets:
                        page = ask(k=k, offset=offset)
                        assert page.results == whole.results[offset : offset + k]
                        assert page.truncated == (offset + k < len(places))
    assert (
        "Results 1-14. Continue with --offset 14."
        in run(
            "search",
            "cookie",
            "--no-service",
            cwd=repo,
            FRESHDEX_EMBEDDING__PROVIDER="none",
            FRESHDEX_RERANK__PROVIDER="none",
        ).stderr
    )


@pytest.mark.parametrize("flags", [[], ["--no-service"]], ids=["service", "in process"])
def test_index_fetches_a_registered_url(service, tmp_path, flags):  # noqa: F811
    origin = make_repo(tmp_path / "origin", {"a.py": "old = 1\n"})
    run("repos", "add", origin.as_uri(), "--name", "shop", *flags)
    commit(write(origin, {"a.py": "new = 1\n"}))
    run("index", "--repo", "shop", *flags)
    origin.rename(tmp_path / "moved")
    assert "Cannot fetch" in run("index", "--repo", "shop", *flags, code=2).stderr
    run("grep", "new", "--repo", "shop", *flags)


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("My Docs/", ["My Docs/"]),
        (" My Docs/ , *.{js,ts},,\n!keep\\,me", ["My Docs/", "*.{js,ts}", "!keep\\,me"]),
        ('[ "a b/", "c" ]', ["a b/", "c"]),
        ('\n[\n  "it\'s"\n]', ["it's"]),
        ("['a/', 'b\\c']", ["a/", "b\\c"]),
        ("secret/ private/  *.map", ["secret/", "private/", "*.map"]),
        ("""["a.py", 'b',]""", ["a.py", "b"]),
        ("[ ]", []),
        ("[ab]*.py", ["[ab]*.py"]),
    ],
)
def test_a_list_given_as_text(text, items):
    assert list(config.load({"index.exclude": text}).index.exclude) == items


def test_a_named_path_that_is_left_out_gets_a_note_beside_other_hits(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("FRESHDEX_INDEX__EXCLUDE", "vendor/")
    add_submodule(repo, make_repo(tmp_path / "library", {".gitignore": "out/\n"}), "library")
    files = ["src/a.py", "build/b.py", "vendor/c.py", "data/d.py", "library/out/e.py"]
    write(
        repo, dict.fromkeys(files, "needle = 1\n") | {".gitignore": "build/\n", ".freshdex.toml": "exclude = 'data/'"}
    )
    (repo / "empty").mkdir()
    with Index(repo) as index:
        assert index.grep("needle", paths=["src", "empty"]).notes == ()
        for path, cause in (("build", "git"), ("vendor/c.py", "your settings"), ("data", ".freshdex.toml")):
            for results in (index.grep("needle", paths=["src", path]), index.symbol("needle", paths=[path, "src"])):
                assert paths(results) == ["src/a.py"]
                assert [note for note in results.notes if note.startswith(repr(path)) and cause in note]
    found = json.loads(
        run("grep", "needle", "src", "library/out", "--root", ".", "--json", "--no-service", cwd=repo).stdout
    )
    assert "'library/out' is ignored by git" in found["notes"][0]
