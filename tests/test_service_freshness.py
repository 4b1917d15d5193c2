"""The very next search after a change is right, through a real service, under each watcher."""

import os
import shutil
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest
from freshness import stale_answers
from services import FILES, paths, service  # noqa: F401
from support import commit, git, until, write
from systems import not_under_wine

from freshdex import Client, FreshdexError, Index
from freshdex.client import launch

pytestmark = pytest.mark.usefixtures("service")
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")


def assert_clean(client, root, monkeypatch):
    def contents(source):
        return source.files(), source.grep("^").results, source.outline().results

    served = contents(client)
    with monkeypatch.context() as patch:
        patch.setenv("FRESHDEX_HOME", str(root.parent / "clean-home"))
        with Index(root) as clean:
            assert served == contents(clean)


@pytest.mark.parametrize("watcher", ["auto", "portable"])
def test_random_changes_give_no_stale_answer(repo, watcher, monkeypatch):
    monkeypatch.setenv("FRESHDEX_SERVICE__WATCHER", watcher)
    client = Client(repo)
    assert stale_answers(client, repo, rounds=100) == []
    assert any("portable" in note for note in client.status().notes) == (watcher == "portable")
    assert_clean(client, repo, monkeypatch)


@pytest.mark.parametrize("watcher", ["auto", "portable"])
def test_branches_old_dates_constant_edits_and_downtime(repo, watcher, monkeypatch):
    monkeypatch.setenv("FRESHDEX_SERVICE__WATCHER", watcher)
    commit(write(repo, {"src/a.py": "apple = 1\n", "src-old/a.py": "apple = 2\n"}))
    client = Client(repo)
    git(repo, "switch", "-qc", "other")
    commit(write(repo, {"src/a.py": "banana = 1\n"}))
    assert paths(client.search("banana")) == ["src/a.py"]
    git(repo, "switch", "-q", "main")
    assert paths(client.search("banana")) == []
    shutil.rmtree(repo / "src")
    assert paths(client.search("apple")) == ["src-old/a.py"]
    os.utime(write(repo, {"src/a.py": "cherry = 1\n"}) / "src/a.py", (1e9, 1e9))
    assert paths(client.search("cherry")) == ["src/a.py"]

    stop = threading.Event()

    def churn():
        while not stop.wait(0.001):
            write(repo, {"busy.py": f"busy = {os.urandom(4).hex()!r}\n"})

    (editor := threading.Thread(target=churn)).start()
    try:
        for word in ("damson", "elder", "fig"):
            write(repo, {"quiet.py": f"{word} = 1\n"})
            answer = client.search(word, wait=20)
            assert answer.fresh and paths(answer) == ["quiet.py"]
    finally:
        stop.set()
        editor.join()

    assert launch.stop()
    write(repo, {"src/a.py": "grapes = 1\n"})
    (repo / "src-old/a.py").unlink()
    assert paths(client.search("grapes apple cherry")) == ["src/a.py"]
    assert_clean(client, repo, monkeypatch)


@linux
def test_ignored_trees_get_no_watch_and_an_overflow_loses_nothing(repo, service, monkeypatch):  # noqa: F811
    write(repo, FILES | {".gitignore": "junk/\n"})
    for number in range(5000):
        (repo / "junk" / str(number)).mkdir(parents=True)
    client = Client(repo)
    assert client.wait_for_ready().status == "watching"
    process = service.process
    details = Path(f"/proc/{process.pid}/fdinfo")
    watches = 0
    for each in list(details.iterdir()):
        with suppress(FileNotFoundError):
            watches += each.read_text().count("inotify wd:")
    assert 0 < watches < 50

    limit = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    process.send_signal(signal.SIGSTOP)
    try:
        for number in range(min(limit, 200_000) + 10):  # by turns, since the kernel merges equal neighbours
            os.utime(repo / ("src/app.py", "src/sessions.py")[number % 2])
        write(repo, {"late/comer.py": "latecomer = 1\n"})
    finally:
        process.send_signal(signal.SIGCONT)
    assert paths(client.search("latecomer")) == ["late/comer.py"]
    assert_clean(client, repo, monkeypatch)


@not_under_wine("Wine keeps a deleted folder for as long as it is watched")
def test_a_deleted_repository_harms_no_other_and_can_come_back(repo, tmp_path):
    other = write(tmp_path / "other", FILES)
    client = Client(write(repo, FILES))
    assert client.symbol("sign_cookie").total == 1
    shutil.rmtree(repo)
    with pytest.raises(FreshdexError, match="exist"):
        client.symbol("sign_cookie")
    assert Client(other).symbol("sign_cookie").total == 1
    git(write(repo, {"new.py": "reborn = 1\n"}), "init", "-q")
    assert paths(client.search("reborn sign_cookie")) == ["new.py"]
    write(repo, {"newer.py": "reborn = 2\n"})
    assert paths(client.search("reborn")) == ["new.py", "newer.py"]
    write(repo, {"newest.py": "reborn = 3\n"})
    assert until(lambda: client.status().total_files == 3)
