"""The engine while things change under it: files that are postponed, settings, failing models and too many folders."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from indexes import paths
from providers import Provider, Reply
from services import FILES
from support import until, write

from freshdex import Index
from freshdex.api.library import Operations
from freshdex.core.places import Where
from freshdex.engine import loaded
from freshdex.engine.engine import Engine
from freshdex.indexing import postponed, scheduler
from freshdex.parsing.pool import ParsePool
from freshdex.workspace import config

LOG = "GET /health 200\n" * (postponed.LARGE_BYTES // 10)


class Served(Operations):
    """The library's queries, on the engine of a service."""

    def __init__(self, root):
        self.engine, self.where = Engine(config.load(), serve=True), Where(root=str(root))

    def _where(self, paths, repos):
        return Where(paths, root=self.where.root)

    def _ask(self, query):
        return self.engine.ask(query)

    def status(self):
        return self.engine.status(self.where)[0]

    def close(self):
        self.engine.close()


@pytest.fixture(autouse=True)
def files_never_rest(monkeypatch):
    monkeypatch.setattr(postponed, "BYTES_A_SECOND", 1)


def append(file, line):
    with file.open("a") as log:
        log.write(f"{line}\n")


def test_the_old_text_of_a_postponed_file_is_not_shown(repo):
    with Index(write(repo, {"app.log": f"{LOG}database timeout\n"})) as index:
        assert paths(index.search("database timeout")) == ["app.log"]
        write(repo, {"app.log": LOG})
        assert paths(index.search("database timeout")) == []


def test_a_large_source_file_is_waited_for_only_if_it_holds_the_name(repo):
    table = "".join(f"row_{number} = {number}\n" for number in range(12_000))
    with Index(write(repo, FILES | {"table.py": table})) as index:
        index.files()
        append(repo / "table.py", "def latecomer(): pass")
        assert index.symbol("respond").total == 1 and index.refs("sign_cookie").total == 2
        assert any("table.py" in note for note in index.status().notes)
        assert paths(index.symbol("latecomer")) == ["table.py"]
        append(repo / "table.py", "import sessions")
        assert "table.py" in paths(index.refs("src/sessions.py"))


def test_a_folder_that_replaces_a_postponed_file_is_seen(repo):
    with Index(write(repo, FILES | {"out": LOG})) as index:
        index.files()
        append(repo / "out", "more")
        index.grep("cookie")
        (repo / "out").unlink()
        write(repo, {"out/new.py": "latecomer = 1\n"})
        assert paths(index.grep("latecomer", languages="python")) == ["out/new.py"]


def test_a_write_is_not_lost_while_a_postponed_file_is_caught_up(repo, monkeypatch):
    parse, log = ParsePool._parse, repo / "app.log"

    def write_and_look(*args):
        monkeypatch.setattr(ParsePool, "_parse", parse)
        append(log, "second")
        index.grep("cookie", paths="src", wait=0)  # which takes that write's event
        return parse(*args)

    with Index(write(repo, FILES | {"app.log": LOG})) as index:
        index.files()
        append(log, "first")
        monkeypatch.setattr(ParsePool, "_parse", write_and_look)
        assert index.grep("first").total == index.grep("^second").total == 1


def test_a_file_that_waits_is_not_sent_to_a_provider(repo, monkeypatch):
    with Provider() as provider:
        provider.use(monkeypatch)
        with closing(Served(write(repo, FILES | {"app.log": LOG}))) as served:
            served.engine.await_text(served.where)
            append(repo / "app.log", "more")
            served.grep("cookie")
            until(lambda: provider.inputs and not served.status().embedding)
        assert "sign_cookie" in str(provider.inputs) and "health" not in str(provider.inputs)


def test_a_query_under_way_is_answered_under_new_settings(repo, monkeypatch):
    parse, parsing, resume = ParsePool._parse, threading.Event(), threading.Event()

    def pause(*args):
        monkeypatch.setattr(ParsePool, "_parse", parse)
        parsing.set()
        resume.wait(60)
        return parse(*args)

    monkeypatch.setattr(ParsePool, "_parse", pause)
    monkeypatch.setenv("FRESHDEX_INDEX__WORKERS", "2")
    with closing(Served(write(repo, FILES))) as served, ThreadPoolExecutor(1) as pool:
        asking = pool.submit(served.grep, "sign_cookie")
        assert parsing.wait(60)
        served.engine.configure(config.load({"index.exclude": "app.py"}))
        resume.set()
        assert (paths(asking.result()), asking.result().fresh) == (["src/sessions.py"], True)


def test_a_model_that_failed_is_tried_again(repo, monkeypatch):
    monkeypatch.setattr(scheduler, "MODEL_RETRY_SECONDS", 0)
    with Provider() as provider:
        provider.use(monkeypatch)
        provider.fault = lambda body: Reply(401)
        with closing(Served(write(repo, FILES))) as served:
            served.grep("cookie")
            until(lambda: served.status().error)
            provider.fault = lambda body: None
            until(lambda: served.search("cookie").vector_coverage == 1, 20)


def test_a_query_may_span_more_repositories_than_stay_loaded(tmp_path, monkeypatch):
    monkeypatch.setattr(loaded, "REPOSITORY_DESCRIPTORS", 1 << 20)
    roots = [write(tmp_path / f"project{number}", FILES) for number in range(4)]
    with Index(roots[0]) as index:
        found = index.symbol("respond", paths=roots)
    assert (found.total, found.fresh) == (4, True)
