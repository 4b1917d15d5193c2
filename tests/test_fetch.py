"""Fetches from servers that stall or crawl, in either object format, and the end of git's processes."""

import os
import random
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from filelock import FileLock
from remotes import Silent, Slow, fetchers
from services import COMMAND, gone, service  # noqa: F401
from support import commit, git, remove_tree, until, write
from systems import WHOLE_GIT, needs_whole_git
from teams import Forge
from workspaces import listed, make_repo

from freshdex.client import launch
from freshdex.core.errors import FreshdexError
from freshdex.workspace import remote, repos


@pytest.fixture
def silent(monkeypatch, tmp_path):
    # In place of ssh, a program that connects to the same server.
    script = "import os, socket; socket.create_connection(('127.0.0.1', os.environ['SILENT_PORT'])).recv(1)\n"
    monkeypatch.setenv("GIT_SSH_COMMAND", f"{sys.executable} {write(tmp_path, {'ssh.py': script}) / 'ssh.py'}")
    monkeypatch.setenv("GIT_SSH_VARIANT", "ssh")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Silent() as server:
        monkeypatch.setenv("SILENT_PORT", str(server.port))
        yield server


@pytest.mark.parametrize("protocol", ["0", "2"])
@pytest.mark.parametrize("scheme", ["file", pytest.param("http", marks=needs_whole_git)])
def test_a_url_is_followed_from_one_object_format_to_the_other(tmp_path, monkeypatch, scheme, protocol):
    settings = write(tmp_path, {"gitconfig": f"[protocol]\nversion = {protocol}\n"}) / "gitconfig"
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    origin = tmp_path / "forge/lib"
    with closing(Forge(origin.parent)) as forge:
        url = origin.as_uri() if scheme == "file" else forge.url("lib")
        for number, kind in enumerate(["sha256", "sha1", "sha256"]):
            if number:
                remove_tree(origin)
            git(tmp_path, "init", "-q", f"--object-format={kind}", origin)
            commit(write(origin, {f"{number}.py": "", "same.py": kind}))
            clone = Path(repos.add(url).root)
            assert listed(clone) == [f"{number}.py", "same.py"] and (clone / "same.py").read_text() == kind
            assert remote.fetch(url, None, clone) == git(origin, "rev-parse", "HEAD").strip()
    assert [path for path in clone.parent.iterdir() if path.is_dir()] == [clone]


def test_a_failure_in_the_other_format_keeps_the_clone(tmp_path):
    old, clone = make_repo(tmp_path / "old", {"a.py": ""}), tmp_path / "clones/one"
    tip = remote.fetch(old.as_uri(), None, clone)
    git(tmp_path, "init", "-q", "--object-format=sha256", "new")
    commit(write(tmp_path / "new", {"b.py": ""}))
    blob = git(tmp_path / "new", "rev-parse", "HEAD:b.py").strip()
    (tmp_path / "new/.git/objects" / blob[:2] / blob[2:]).rename(tmp_path / "lost")
    with pytest.raises(FreshdexError, match="corruption"):
        remote.fetch((tmp_path / "new").as_uri(), None, clone)
    assert listed(clone) == ["a.py"] and git(clone, "rev-parse", "HEAD").strip() == tip


@pytest.mark.parametrize(
    "scheme", ["git", *(pytest.param(name, marks=needs_whole_git) for name in ("http", "https", "ssh"))]
)
def test_a_fetch_that_makes_no_progress_is_given_up(silent, tmp_path, monkeypatch, scheme):
    monkeypatch.setattr(remote, "STALL_SECONDS", 1)
    with pytest.raises(FreshdexError, match=r"no progress in 1 seconds\. Check the server"):
        remote.fetch(silent.url(scheme), None, tmp_path / "clone")
    assert not (tmp_path / "clone").exists()


@needs_whole_git
def test_a_slow_fetch_of_one_large_file_goes_on(tmp_path, monkeypatch):
    origin = make_repo(tmp_path / "forge/big", {"big.bin": random.Random(1).randbytes(800_000)})
    monkeypatch.setattr(remote, "STALL_SECONDS", 4)
    with Slow(origin.parent) as server:
        assert remote.fetch(server.url(name="big"), None, tmp_path / "clone") == git(origin, "rev-parse", "@").strip()


@needs_whole_git
def test_a_fetch_can_be_stopped_while_it_waits_for_a_server_or_for_its_folder(silent, tmp_path):
    stop, clone = threading.Event(), tmp_path / "clone"
    with ThreadPoolExecutor() as threads:
        fetching = threads.submit(remote.fetch, silent.url("http"), None, clone, stop.is_set)
        until(lambda: silent.connections or fetching.done())
        started = fetchers(psutil.Process())
        stop.set()
        with pytest.raises(FreshdexError, match="stopped"):
            fetching.result(30)
    assert len(started) > 1
    until(lambda: all(map(gone, started)))

    polls = iter([False, False, True])
    with FileLock(f"{clone}.lock"), pytest.raises(FreshdexError, match="stopped"):
        remote.fetch(silent.url(), None, clone, lambda: next(polls))


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_no_git_process_outlives_the_service(silent, service, ending):  # noqa: F811
    service.start()
    processes = {"git": 1, "http": 2, "ssh": 2} if WHOLE_GIT else {"git": 1}  # at least, for each scheme
    commands = [[*COMMAND, "repos", "add", silent.url(scheme)] for scheme in processes]
    clients = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for command in commands]
    try:
        until(lambda: len(silent.connections) == len(processes))
        started = fetchers(service.process)
    finally:
        for client in clients:  # first, or they would start another service
            client.kill()
            client.wait()
    assert len(started) >= sum(processes.values())
    if ending == "stop":
        launch.stop()
    else:
        service.process.kill()
    until(lambda: all(map(gone, started)), 20)


@pytest.mark.skipif(os.name != "posix", reason="needs fork and a named pipe")
def test_a_local_git_that_hangs_ends_with_its_parent_though_a_fork_lives_on(repo):
    os.mkfifo(repo / ".gitignore")
    script = """
import os, pathlib, sys
from freshdex.workspace import git
with git.spawn(["status"], pathlib.Path(sys.argv[1]), {}, 2) as process:
    if os.fork():
        print(process.pid, flush=True)
    sys.stdin.read()
    os._exit(0)
"""
    with subprocess.Popen(
        [sys.executable, "-c", script, repo], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as parent:
        hung = psutil.Process(int(parent.stdout.readline()))
        parent.send_signal(signal.SIGKILL)
        try:
            until(lambda: gone(hung), 20)
        finally:
            if not gone(hung):
                hung.kill()
