"""The service stays usable: beside a growing log, with few descriptors, when clients leave, and when it hangs."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from random import Random
from urllib.parse import urlsplit

import psutil
import pytest
from indexes import assert_clean, function, paths
from services import COMMAND, FILES, Stdio, gone, service  # noqa: F401
from shell import run
from support import until, write
from systems import needs_sh, not_on_windows, not_under_wine

from freshdex import AsyncClient, Client, Index
from freshdex.client import launch
from freshdex.core import system
from freshdex.indexing import postponed
from freshdex.parsing.pool import ParsePool
from freshdex.store.sqlite.store import SqliteStore

LOG = "".join(f"12:00:{number % 60} GET /health 200 in {number} ms\n" for number in range(30_000))


def generation(root):
    """Grows by one with each commit."""
    store = SqliteStore(system.state_dir(), root)
    with store.snapshot() as snapshot:
        store.close()
        return snapshot.version.generation


def append(file, line):
    with file.open("a") as log:
        log.write(f"{line}\n")


@pytest.mark.parametrize("watcher", ["auto", "portable"])
def test_a_growing_log_is_indexed_only_for_a_query_that_can_match_it(service, repo, monkeypatch, watcher):  # noqa: F811
    monkeypatch.setenv("FRESHDEX_SERVICE__WATCHER", watcher)
    client, log = Client(write(repo, FILES | {"app.log": LOG})), repo / "app.log"
    client.wait_for_ready()
    before = generation(repo)
    for ask in (
        lambda: client.grep("GET|sign_cookie", paths="src"),
        lambda: client.grep("GET|sign_cookie", languages="python"),
        lambda: client.grep("sign_cookie"),
        lambda: client.symbol("sign_cookie"),
        lambda: client.refs("sign_cookie"),
        lambda: client.search("where is the cookie signed"),
        lambda: client.outline("src"),
        lambda: client.refs("src/sessions.py"),
        lambda: client.related("src/app.py", 5),
    ):
        append(log, "12:01:00 GET /health 200")
        results = ask()
        assert results.fresh and results.results
    assert generation(repo) == before
    assert any("app.log" in note for note in client.status().notes)

    for line, ask in (
        ("first marker", lambda: client.grep("first marker")),
        ("DatabaseTimeout", lambda: client.search("database timeouts")),
        ("ratelimit", lambda: client.search("rate limit")),
        ("request 987654321", lambda: client.search("987654321")),
    ):
        append(log, line)
        results = ask()
        assert results.fresh and line in results.results[0].text
    log.write_text(LOG)  # the stored text matches, and the new text does not
    assert client.grep("first marker").total == 0
    append(log, "more")
    client.grep("sign_cookie")
    log.unlink()
    assert client.grep("health").total == 0


def test_a_postponed_file_is_indexed_once_it_rests(service, repo):  # noqa: F811
    client = Client(write(repo, {"big.txt": LOG[: postponed.LARGE_BYTES]}))
    client.wait_for_ready()
    before = generation(repo)
    append(repo / "big.txt", "more")
    until(lambda: generation(repo) > before)
    until(lambda: not any("big.txt" in note for note in client.status().notes))


def test_a_small_file_that_keeps_changing_is_not_indexed_for_queries_elsewhere(repo, monkeypatch):
    monkeypatch.setattr(postponed, "LEAST_SECONDS", 600)
    with Index(write(repo, FILES | {"beat.json": "0"})) as index:
        index.files()
        before = generation(repo)
        for beat in range(1, 20):
            write(repo, {"beat.json": str(beat)})
            assert index.grep("cookie", paths="src").fresh
        assert generation(repo) <= before + 2
        assert paths(index.grep("^19$")) == ["beat.json"]
        assert_clean(index, repo)


def test_a_query_does_not_wait_for_changes_elsewhere(repo, monkeypatch):
    with Index(write(repo, FILES)) as index:
        index.files()
        parse, allowed = ParsePool._parse, threading.Event()
        monkeypatch.setattr(ParsePool, "_parse", lambda *args: allowed.wait() and parse(*args))
        try:
            write(repo, {"docs/new.md": "sign_cookie\n"})
            assert index.grep("sign_cookie", paths="src", wait=30).fresh
            assert not index.grep("sign_cookie", wait=0.05).fresh
        finally:
            allowed.set()
        assert "docs/new.md" in paths(index.grep("sign_cookie"))


@pytest.mark.parametrize("hard_limit", [256, 4096])
@not_on_windows("Windows has no limit on descriptors to set")
def test_sixty_repositories_stay_fresh_with_256_descriptors(service, tmp_path, hard_limit):  # noqa: F811
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard_limit))

    subprocess.run([*COMMAND, "service", "start", "--daemon"], preexec_fn=limit, check=True, capture_output=True)
    assert service.process.rlimit(psutil.RLIMIT_NOFILE)[0] == hard_limit
    roots = [write(tmp_path / f"r{number}", {"a.py": "old = 1\n"}) for number in range(60 if hard_limit == 256 else 2)]
    for root in roots:
        assert Client(root).grep("old").total == 1
    for root in (roots[0], roots[-1]):
        found = Client(write(root, {"a.py": "new = 1\n"})).grep("new")
        assert (found.total, found.fresh) == (1, True)
    if hard_limit == 256:
        assert "raise `ulimit -Hn`" in run("grep", "new", *roots, code=2).stderr


SLOW_PATTERN = r"[ab]*a[ab]{900}c"  # too many states for RE2's fast matcher


def is_working(process):
    return process.cpu_percent(0.2) > 25


@pytest.fixture
def slow(service, repo):  # noqa: F811
    """A repository in which SLOW_PATTERN takes minutes."""
    random = Random(0)
    lines = ["".join(random.choices("ab", k=4000)) for _ in range(50)]
    Client(write(repo, {f"{number}.txt": "\n".join(lines * 10) for number in range(10)})).wait_for_ready()
    until(lambda: not is_working(service.process))
    return repo


def post(route, body):
    """A request that is sent and not read."""
    data, address = json.dumps(body).encode(), launch.locate()
    connection = socket.socket(socket.AF_UNIX if address.socket else socket.AF_INET)
    connection.connect(address.socket or ("127.0.0.1", urlsplit(address.url).port))
    head = f"POST {route} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(data)}"
    head += f"\r\nAuthorization: Bearer {address.token}" if address.token else ""
    connection.sendall(f"{head}\r\nAccept: application/json, text/event-stream\r\n\r\n".encode() + data)
    return connection


@not_under_wine("Wine does not report the CPU time of another process")
def test_a_grep_stops_when_its_client_leaves_or_cancels(service, slow):  # noqa: F811
    process = service.process
    call = {"id": "slow", "method": "tools/call"}
    call["params"] = {"name": "grep_code", "arguments": {"pattern": SLOW_PATTERN, "path": str(slow)}}

    def begins():
        until(lambda: all(is_working(process) for _ in range(3)))

    def stops():
        until(lambda: not is_working(process), 20)

    with Stdio(slow) as relay:
        relay.call("get_index_status")
        for route, body in (
            ("/grep", {"pattern": SLOW_PATTERN, "root": str(slow)}),
            ("/mcp", call | {"jsonrpc": "2.0"}),
        ):
            with post(route, body):
                begins()
            stops()

        relay.send(call)
        begins()
        relay.send({"method": "notifications/cancelled", "params": {"requestId": "slow"}})
        stops()

        relay.send(call)
        begins()
        relay.process.stdout.close()
        relay.process.stdin.close()
        relay.process.stdin = relay.process.stdout = None
        stops()

    async def cancel(client):
        task = asyncio.create_task(client.grep(SLOW_PATTERN))
        await asyncio.to_thread(begins)
        task.cancel()

    for client in (AsyncClient(slow), AsyncClient(slow, url=service.listen(), token=service.token)):
        asyncio.run(cancel(client))
        stops()
    assert "Traceback" not in service.log


@needs_sh
def test_abandoned_waits_free_their_threads(service, repo, tmp_path, monkeypatch):  # noqa: F811
    # Its git lists nothing in `repo` until the gate opens.
    gate, real = tmp_path / "gate", subprocess.getoutput("command -v git")
    script = f'#!/bin/sh\ncase "$*" in *{repo}*--others*) until [ -e "{gate}" ]; do sleep 0.1; done;; esac\n'
    (write(tmp_path, {"tools/git": f'{script}exec {real} "$@"\n'}) / "tools/git").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'tools'}{os.pathsep}{os.environ['PATH']}")
    service.start()
    try:
        waiting = [post("/grep", {"pattern": "x", "root": str(repo), "wait": None}) for _ in range(140)]
        until(lambda: service.process.num_threads() > 128)
        for connection in waiting:
            connection.close()
        assert Client(write(tmp_path / "other", FILES)).symbol("respond", wait=30).total == 1
    finally:
        gate.touch()


@contextmanager
def frozen(process):
    process.suspend()
    try:
        yield
    finally:
        process.resume()


def test_clients_go_on_without_a_service_that_hangs(service, repo):  # noqa: F811
    client = Client(write(repo, FILES))
    with Stdio(repo) as relay:
        client.wait_for_ready()  # so it is likely to be stopped with the write lock
        with frozen(service.process):
            write(repo, {"new.py": function("latecomer")})
            done = run("grep", "def latecomer", "--json", cwd=repo)
            assert "does not answer" in done.stderr and json.loads(done.stdout)["fresh"]

            found = client.symbol("latecomer")
            assert (found.total, found.fresh) == (1, True) and "does not answer" in found.notes[-1]
            answer = relay.call("find_symbol", name="latecomer")
            assert "new.py" in answer and "does not answer" in answer
    assert client.symbol("latecomer").notes == ()
    stand_in = psutil.Process(launch.record(launch.STAND_IN)["pid"])
    run("service", "stop")
    until(lambda: gone(stand_in))


def test_who_started_the_service_does_not_matter_or_the_note_says_what_to_do(service, repo, tmp_path):  # noqa: F811
    write(repo, FILES)
    openai = {"FRESHDEX_EMBEDDING__PROVIDER": "openai", "FRESHDEX_EMBEDDING__BASE_URL": ""}
    run("service", "start", "--daemon", PATH=str(tmp_path), OPENAI_API_KEY="", **openai)
    found = run("grep", "sign_cookie", cwd=repo, OPENAI_API_KEY="", VOYAGE_API_KEY="unused", **openai)
    assert "src/app.py" in found.stdout and found.stderr == ""

    advice = run("grep", "sign_cookie", cwd=repo, OPENAI_API_KEY="sk-mine", **openai).stderr
    assert "started without your OPENAI_API_KEY. Run `freshdex service stop`" in advice
    rules = write(tmp_path, {"gitconfig": "[core]\nexcludesFile = /nowhere"}) / "gitconfig"
    doctor = run("doctor", cwd=repo, code=1, GIT_CONFIG_GLOBAL=str(rules), OPENAI_API_KEY="", **openai).stdout
    assert "PROBLEM service   The service was started without your git ignore rules" in doctor

    run("service", "stop", FRESHDEX_INDEX__WORKERS="not a number")
    run("service", "start", "--daemon", GIT_CONFIG_GLOBAL=str(rules))
    assert "git ignore rules" in run("grep", "sign_cookie", cwd=repo).stderr


@pytest.mark.skipif(sys.platform != "linux", reason="hides the usual folders")
def test_a_service_that_finds_no_git_says_so_to_every_client(service, repo, tmp_path):  # noqa: F811
    start = "from freshdex.service import process; process.USUAL_FOLDERS.clear(); process.run()"
    with subprocess.Popen([sys.executable, "-c", start], env=os.environ | {"PATH": str(tmp_path)}):
        try:
            until(launch.locate)
            for command, code in ((["grep", "x"], 2), (["doctor"], 1)):
                done = run(*command, cwd=repo, code=code)
                assert "no git on its PATH. Run `freshdex service stop`" in done.stdout + done.stderr
        finally:
            launch.stop()
