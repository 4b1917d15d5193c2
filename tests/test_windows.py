"""Where Windows differs: times of change, locks, files in use, jobs and backslashes. Most of it runs anywhere."""

# ruff: noqa: F811

import errno
import json
import os
import stat
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from indexes import paths
from services import COMMAND, gone, service  # noqa: F401
from support import until, write
from systems import WINDOWS, needs_links
from workspaces import make_repo

from freshdex import Index
from freshdex.cli import output
from freshdex.client import launch
from freshdex.core import globs, stats, system
from freshdex.service import files, process
from freshdex.workspace import reading

JUNCTION, CLOUD_FILE = 0xA0000003, 0x9000001A  # tags of reparse points


def test_the_time_of_change_is_the_same_by_name_and_by_descriptor(tmp_path):
    file = write(tmp_path, {"a.py": "one"}) / "a.py"
    first = stats.lstat(file)
    until(lambda: not reading.too_recent(first, time.time_ns()))
    file.write_text("two")
    os.utime(file, ns=(first.st_atime_ns, first.st_mtime_ns))

    with file.open("rb") as opened:
        stamps = {reading.stamp(found) for found in (stats.lstat(file), stats.stat(file), stats.fstat(opened.fileno()))}
    assert len(stamps) == 1 and reading.stamp(first) not in stamps
    assert stats.lstat(file).st_ctime_ns > first.st_ctime_ns
    with pytest.raises(FileNotFoundError):
        stats.lstat(tmp_path / "missing")


def test_what_windows_says_of_a_file_replaces_what_python_does(tmp_path):
    plain = os.lstat(tmp_path)
    found = stats.corrected(plain, 132_223_104_000_000_001)  # 100 ns into 2020
    assert (found.st_ctime_ns, int(found.st_ctime)) == (1_577_836_800_000_000_100, 1_577_836_800)
    assert (found[:9], found.st_mtime_ns, found.st_mtime) == (plain[:9], plain.st_mtime_ns, plain.st_mtime)
    assert stats.corrected(plain, 0).st_ctime_ns == plain.st_mtime_ns

    assert stat.S_ISLNK(stats.corrected(plain, 0, JUNCTION).st_mode)
    assert stat.S_ISDIR(stats.corrected(plain, 0, CLOUD_FILE).st_mode)


@pytest.fixture
def stale(home):
    """A process whose pid is in the record that a killed service left."""
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as bystander:
        record = {"format": launch.FORMAT, "version": "0", "pid": bystander.pid, "address": None}
        write(home, {"service.json": json.dumps(record)})
        yield bystander
        bystander.kill()


def test_one_probe_does_not_take_another_for_the_service(stale):
    probe = launch.lock("service.lock", shared=True)
    try:
        assert not launch.alive() and not launch.stop()
        assert launch.lock("service.lock") is None
    finally:
        os.close(probe)
    assert stale.poll() is None


def test_a_starting_service_is_never_taken_for_the_one_that_was_killed(stale, monkeypatch):
    seen = []
    monkeypatch.setattr(process, "publish", lambda *_: seen.append((launch.alive(), launch.record())))
    os.close(process._take_lock(launch.SERVICE))
    assert seen == [(True, None)]


@pytest.mark.parametrize(
    "save", [lambda path: files.publish("service", None), lambda path: system.write_atomically(path, b"")]
)
def test_a_file_is_replaced_once_its_reader_has_closed_it(home, monkeypatch, save):
    path, refused, replace = (
        write(home, {"service.json": "old"}) / "service.json",
        threading.Event(),
        type(home).replace,
    )

    def replace_unless_open(source, target):
        try:
            if not (WINDOWS or reader.closed):
                raise PermissionError(errno.EACCES, "Access is denied")
            return replace(source, target)
        except PermissionError:
            refused.set()
            raise

    monkeypatch.setattr(type(home), "replace", replace_unless_open)
    monkeypatch.setattr(system, "IN_USE_SECONDS", 60)
    with ThreadPoolExecutor(1) as pool:
        with path.open() as reader:
            saved = pool.submit(save, path)
            assert refused.wait(60)
        saved.result()
    assert path.read_text() != "old"


def test_a_refusal_that_lasts_is_raised(monkeypatch):
    def refuse():
        raise PermissionError

    monkeypatch.setattr(system, "IN_USE_SECONDS", 0.02)
    with pytest.raises(PermissionError):
        system.when_free(refuse)


def test_a_tree_with_read_only_files_is_removed(tmp_path, monkeypatch):
    def unlink_unless_read_only(path, *, dir_fd=None, unlink=os.unlink):
        if not os.stat(path, dir_fd=dir_fd).st_mode & stat.S_IWRITE:
            raise PermissionError(errno.EACCES, "Access is denied")
        unlink(path, dir_fd=dir_fd)

    clone = make_repo(tmp_path / "clone", {"a.py": ""})
    (clone / "a.py").chmod(0o444)
    monkeypatch.setattr(os, "unlink", unlink_unless_read_only)
    system.remove_tree(clone)
    assert not clone.exists()


@needs_links
def test_removing_a_tree_changes_nothing_beyond_a_link(tmp_path):
    file = write(tmp_path, {"outside/a.py": ""}) / "outside/a.py"
    file.chmod(0o444)
    (tmp_path / "link").symlink_to(file.parent)
    system.remove_tree(tmp_path / "link")
    assert stat.S_IMODE(file.stat().st_mode) == 0o444


def test_an_invalid_argument_is_a_closed_pipe_only_on_windows_and_for_no_file():
    invalid = OSError(errno.EINVAL, "Invalid argument")
    assert output.is_closed_pipe(invalid, windows=True) and not output.is_closed_pipe(invalid, windows=False)
    assert not output.is_closed_pipe(OSError(errno.EINVAL, "Invalid argument", "a?.py"), windows=True)


def test_on_windows_a_backslash_in_a_glob_separates_or_escapes(repo, monkeypatch):
    if not WINDOWS:
        monkeypatch.setattr(globs, "_BACKSLASH_SEPARATES", True)
    write(repo, dict.fromkeys(["a.py", "src/b.py", "src/[id]/c.js", "src/made/d.py"], "needle\n"))
    with Index(write(repo, {".freshdex.toml": r"exclude = ['src\made']"})) as index:
        assert paths(index.grep("needle", globs=r"src\*.py")) == paths(index.grep("needle", globs=r".\src\**\*.py"))
        assert paths(index.grep("needle", globs=r"src\*.py")) == ["src/b.py"]
        assert paths(index.grep("needle", globs=r"src/\[id\]/*")) == ["src/[id]/c.js"]
        assert paths(index.grep("needle", globs=r"!src\*")) == ["a.py"]


CLIENT_IN_A_JOB = """
import ctypes, struct, subprocess, sys
kernel32 = ctypes.WinDLL("kernel32")
job, limits = kernel32.CreateJobObjectW(None, None), ctypes.create_string_buffer(144)
struct.pack_into("I", limits, 16, int(sys.argv[1]))
assert kernel32.SetInformationJobObject(job, 9, limits, 144)
assert kernel32.AssignProcessToJobObject(job, ctypes.c_void_p(-1))
subprocess.run(sys.argv[2:], check=True)
print(flush=True)
sys.stdin.read()
"""
KILL_ON_CLOSE, BREAKAWAY_OK = 0x2000, 0x800


@pytest.mark.skipif(not WINDOWS, reason="only Windows has jobs")
@pytest.mark.parametrize("may_leave", [True, False])
def test_the_service_leaves_its_clients_job_if_it_may_and_starts_either_way(service, may_leave):
    limits = KILL_ON_CLOSE | (BREAKAWAY_OK if may_leave else 0)
    command = [sys.executable, "-c", CLIENT_IN_A_JOB, str(limits), *COMMAND, "service", "start", "--daemon"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as client:
        assert client.stdout.readline()
        first = service.process
    if not may_leave:
        until(lambda: gone(first) and not launch.alive())
    assert (f"pid {first.pid}." in service.start()) == may_leave
