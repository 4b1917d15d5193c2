"""The service's life: starting, sharing, idling, giving way and stopping."""

# ruff: noqa: F811

import json
import os
import socket
import stat
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from providers import Provider
from services import COMMAND, FILES, cli, gone, paths, service, taken_port  # noqa: F401
from support import commit, git, until, write
from systems import CAN_LINK, WINDOWS, needs_signals, needs_unix_sockets, not_on_windows

from freshdex import Client, FreshdexError, Index
from freshdex.client import Remote, launch, remote
from freshdex.service import files as service_files
from freshdex.service import guard
from freshdex.workspace import config


def test_start_status_stop(service, repo, home):
    assert cli("service", "status").returncode == 1
    assert not launch.alive()
    assert "sessions.py" in cli("search", "sign the cookie", cwd=write(repo, FILES)).stdout
    process = service.process
    family = [process, *process.children(recursive=True)]
    health = json.loads(cli("service", "status", "--json").stdout)
    assert (health["pid"], health["urls"]) == (process.pid, [])
    assert [each["root"] for each in health["repositories"]] == [str(repo)]
    if WINDOWS:
        assert launch.locate().url.startswith("http://127.0.0.1:") and launch.locate().token
    else:
        assert process.net_connections("inet") == []
        for name in (health["socket"], health["log"], home / "service.json"):
            assert stat.S_IMODE(os.stat(name).st_mode) == 0o600
    assert f"pid {process.pid}" in service.start()
    second = cli("service", "start")
    assert second.returncode == 2 and "already running" in second.stderr

    assert cli("service", "stop").returncode == 0
    assert not launch.alive() and not os.path.exists(health["socket"] or "")
    assert service.log.endswith("Stopped.\n") and "Traceback" not in service.log
    until(lambda: all(map(gone, family)))
    assert "not running" in cli("service", "stop").stderr


def test_eight_clients_cause_one_build_and_no_duplicate_embedding(service, repo, tmp_path, monkeypatch):
    write(repo, {f"m{n}.py": f"def handler_{n}():\n    return 'value {n}'\n" for n in range(150)})
    link = tmp_path / "link" if CAN_LINK else repo / "../repo"
    if CAN_LINK:
        link.symlink_to(repo)
    program = "import freshdex, sys; c = freshdex.Client(sys.argv[1]); c.index(); print(c.grep('def ').results)"
    with Provider("openai", latency=0.05) as provider:
        provider.use(monkeypatch, batch_size=10)
        clients = [
            subprocess.Popen([sys.executable, "-c", program, (repo, link)[n % 2]], stdout=subprocess.PIPE)
            for n in range(8)
        ]
        until(launch.locate)
        clients[0].kill()
        answers = [client.communicate(timeout=120)[0] for client in clients][1:]
        assert len(set(answers)) == 1 and answers[0].count(b"Hit(") == 150
        status = Client(repo).status()
        assert status.vector_coverage == 1
        assert len(provider.inputs) == len(set(provider.inputs)) == status.indexed_chunks == 150
        assert service.log.count("is listening") == 1
        assert len(Remote(config.load()).health()["repositories"]) == 1
        with Index(repo) as beside:
            write(repo, {"late.py": "def latecomer(): pass\n"})
            assert until(lambda: paths(beside.symbol("latecomer"))) == paths(Client(repo).symbol("latecomer"))
        assert Client(repo).index().indexed_chunks == 151
        launch.stop()
        assert Client(repo).index().vector_coverage == 1
        assert len(provider.inputs) == 151


def test_a_killed_service_leaves_no_orphan_and_misleads_nobody(service, repo, home):
    client = Client(write(repo, FILES))
    client.wait_for_ready()
    first = service.process
    workers = first.children(recursive=True)
    assert workers
    first.kill()
    until(lambda: all(map(gone, [first, *workers])) and not launch.alive())  # its last thread frees the lock
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as bystander:
        stale = json.loads((home / "service.json").read_text())
        assert WINDOWS or Path(stale["address"][0]).is_socket()
        (home / "service.json").write_text(json.dumps(stale | {"pid": bystander.pid}))
        assert not launch.stop()
        assert client.symbol("sign_cookie").total == 1
        assert bystander.poll() is None
        bystander.kill()


@needs_unix_sockets
def test_a_long_home_and_a_lost_socket(service, repo, tmp_path, monkeypatch):
    monkeypatch.setenv("FRESHDEX_HOME", str(tmp_path / ("h" * 150)))
    assert Client(write(repo, FILES)).symbol("respond").total == 1
    path, process = Path(launch.locate().socket), service.process
    assert len(str(path)) <= 100 and stat.S_IMODE(path.parent.stat().st_mode) == 0o700
    path.unlink()
    with pytest.raises(FreshdexError, match="service stop"):
        Client(repo).status()
    assert launch.stop()
    until(lambda: gone(process))
    assert not path.parent.exists()


@needs_unix_sockets
def test_the_socket_setting_never_takes_what_is_not_ours(service, tmp_path_factory, monkeypatch):
    path = tmp_path_factory.mktemp("s") / "x"
    monkeypatch.setenv("FRESHDEX_SERVICE__SOCKET", str(path))
    path.write_text("precious")
    assert "service.socket" in cli("service", "start", "--daemon").stderr
    assert path.read_text() == "precious"
    path.unlink()
    with socket.socket(socket.AF_UNIX) as other:
        other.bind(str(path))
        other.listen()
        assert "another program" in cli("service", "start", "--daemon").stderr
    assert f"socket: {path}" in service.start()


def test_a_newer_client_takes_over_and_an_older_one_does_not(service, repo, monkeypatch):
    Client(write(repo, FILES)).wait_for_ready()
    old = service.process
    monkeypatch.setattr(remote, "__version__", "0.0.1")
    assert Client(repo).symbol("respond").total == 1
    assert service.process == old

    # Only the first request is newer: the service that follows is this same installation.
    real = remote.exchange
    versions = iter(["999.0.0"])

    def exchange(address, request, *more):
        headers = request.headers | {"Freshdex-Version": next(versions, "0.0.1")}
        return real(address, request._replace(headers=headers), *more)

    monkeypatch.setattr(remote, "exchange", exchange)
    assert Client(repo).symbol("respond").total == 1
    assert service.process != old and "a newer version takes over" in service.log


def test_a_service_of_the_last_release_would_give_way():
    assert guard._release(remote.__version__) > guard._release("0.1.0")


def test_a_taken_port_is_named_and_spares_the_socket(service, repo, monkeypatch):
    with taken_port() as port:
        for flags in ((), ("--daemon",)):
            done = cli("service", "start", "--port", port, *flags)
            assert done.returncode == 2 and f"port {port}" in done.stderr and "Traceback" not in done.stderr
        launch.stop()
        monkeypatch.setenv("FRESHDEX_SERVICE__PORT", str(port))
        answer = Client(write(repo, FILES)).symbol("respond")
        assert answer.total == 1 and f"port {port}" in answer.notes[0]


@not_on_windows("it imitates Windows, where every test does this")
def test_without_unix_sockets_it_falls_back_to_tcp_with_a_token(service, repo):
    program = "import socket; from freshdex.service import process; import asyncio.unix_events as u, types\n"
    program += "process.socket = types.SimpleNamespace(**{k: v for k, v in vars(socket).items() if k != 'AF_UNIX'})\n"
    with subprocess.Popen([sys.executable, "-c", program + "process.run()"]) as running:
        address = until(launch.locate)
        assert address.url.startswith("http://127.0.0.1:") and not address.socket
        assert Client(write(repo, FILES)).symbol("respond").total == 1
        with pytest.raises(FreshdexError, match="Bearer"):
            Client(repo, url=address.url).status()
        assert launch.stop() and running.wait(30) == 0


@needs_signals
def test_a_signal_stops_it_cleanly_while_a_provider_hangs(service, repo, monkeypatch):
    with Provider("openai") as provider:
        provider.use(monkeypatch)
        provider.fault = lambda body: "hang"
        with subprocess.Popen([*COMMAND, "service", "start"], stderr=subprocess.PIPE, text=True) as running:
            until(launch.locate)
            Client(write(repo, FILES)).wait_for_ready()
            until(lambda: provider.active)
            running.terminate()
            said = running.communicate(timeout=30)[1]
        assert running.returncode == 0 and said.endswith("Stopped.\n")  # its own deadline would give 1


def test_stop_ends_a_frozen_service(service):
    service.start()
    process = service.process
    process.suspend()
    assert launch.stop()
    until(lambda: gone(process))


def test_it_unloads_and_then_exits_when_idle(service, repo, home):
    write(home, {"config.toml": "[service]\nunload_seconds = 0.3\n"})
    Client(write(repo, FILES)).wait_for_ready()
    process = service.process
    until(lambda: Remote(config.load()).health()["repositories"] == [])
    write(home, {"config.toml": "[service]\nidle_seconds = 0.5\n"})
    assert Client(repo).symbol("respond").total == 1
    until(lambda: gone(process))
    assert "Stopping: idle" in service.log


@pytest.mark.skipif(sys.platform != "linux", reason="counts each thread's wake-ups in /proc")
def test_idle_means_no_wake_up_and_no_write(service, repo, home):
    client = Client(write(repo, FILES))
    for number in range(1000):
        write(repo, {"busy.py": f"saved = {number}\n"})
        if number % 100 == 99:
            assert client.grep("saved").results[0].text == f"saved = {number}"

    def activity():
        family = [service.process, *service.process.children(recursive=True)]
        threads = [psutil.Process(each.id) for one in family for each in one.threads()]
        # tantivy reads one small file twice a second, and its Python API cannot stop that. It counts in CPU time.
        wakes = sum(sum(each.num_ctx_switches()) for each in threads if not each.name().startswith("thread-tantivy"))
        cpu = sum(sum(one.cpu_times()[:2]) for one in family)
        return wakes, cpu, {path: path.stat().st_mtime_ns for path in home.rglob("*")}

    def quiet():
        try:
            before = activity()
            time.sleep(1.5)
            return activity() == before
        except (psutil.NoSuchProcess, FileNotFoundError):
            return False

    until(quiet, 20)


def test_settings_are_reread_and_a_broken_file_is_reported(service, repo, home):
    client = Client(write(repo, FILES))
    assert paths(client.grep("sign_cookie")) == ["src/app.py", "src/sessions.py"]
    write(home, {"config.toml": '[index]\nexclude = ["app.py"]\n'})
    assert paths(client.grep("sign_cookie")) == ["src/sessions.py"]
    write(home, {"config.toml": "[index]\nexclud = []\n"})
    answer = client.grep("sign_cookie")
    assert paths(answer) == ["src/sessions.py"] and "index.exclud" in answer.notes[0]
    (home / "config.toml").unlink()
    answer = client.grep("sign_cookie")
    assert len(paths(answer)) == 2 and answer.notes == ()


def test_a_client_with_other_overrides_is_told(service, repo, monkeypatch):
    assert Client(write(repo, FILES)).symbol("respond").notes == ()
    monkeypatch.setenv("FRESHDEX_EMBEDDING__PROVIDER", "NONE")
    monkeypatch.setenv("FRESHDEX_INDEX__WORKERS", "0")
    assert Client(repo).symbol("respond").notes == ()
    monkeypatch.setenv("FRESHDEX_EMBEDDING__API_KEY", "hunter2")
    monkeypatch.delenv("FRESHDEX_EMBEDDING__PROVIDER")
    (note,) = Client(repo).symbol("respond").notes
    assert "embedding.api_key, embedding.provider." in note
    assert "hunter2" not in str(Client(repo)._remote._headers)
    assert "api_key" not in str(Client(repo, url="http://localhost")._remote._headers)


def test_the_log_is_bounded(home):
    (log := home / launch.LOG).write_text("line\n" * 1_000_000 + "last\n")
    with log.open("a") as stderr:
        service_files.trim_log()
        stderr.write("next\n")
    kept = home / "service.log.1"
    assert log.read_text() == "next\n"
    assert kept.stat().st_size == service_files.MAX_LOG_BYTES and kept.read_text().endswith("last\n")


def test_registered_cloned_and_discovered_repositories(service, repo, tmp_path):
    commit(write(repo, FILES))
    projects = tmp_path / "projects"
    write(projects, {"first/a.py": "def sign_cookie(): pass\n"})
    served, client = Remote(config.load()), Client(tmp_path)
    clone = served.add_repo(repo.as_uri(), "dependency")
    served.add_repo(str(projects), discover=True)
    git(write(projects / "second", {"b.py": "def sign_cookie(): pass\n"}), "init", "-q")

    def indexed():
        return {each["repo"] for each in served.health()["repositories"] if each["total_files"]}

    until(lambda: indexed() == {"dependency", "first", "second"})
    found = client.symbol("sign_cookie", repos=["dependency", "projects"])
    assert sorted(hit.repo for hit in found.results) == ["dependency", "first", "second"]
    assert cli("status", "--repo", "projects").stdout.count("watching") == 2
    served.remove_repo("dependency")
    assert not os.path.exists(clone["root"]) and indexed() == {"first", "second"}

    launch.stop()
    write(projects, {"third/c.py": "while_stopped = 1\n"})
    service.start()
    until(lambda: "third" in indexed())
