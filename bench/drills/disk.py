"""A full disk, and damaged state files, with the service stopped and running. Size: cases, at most all of them."""

import ctypes
import json
import os
import resource
import shutil
import subprocess
from contextlib import contextmanager, suppress
from functools import partial
from itertools import product

import psutil
from drills.ground import modules, repository, unlike_clean_build
from providers import Provider
from services import Service, cli
from support import write

from freshdex.client import launch
from freshdex.core import system

FILES = 20
ROOM = (0, 20_000, 100_000, 300_000, 600_000, 1_000_000)  # bytes left on the disk
TARGETS = (
    "indexes/*/records.sqlite",
    "indexes/*/records.sqlite-*",
    "indexes/*/keywords/meta.json",
    "indexes/*/keywords/*.*",
    "indexes/*/root",
    "vectors.sqlite",
    "vectors.sqlite-*",
    "repos.json",
    "service.json",
)
SHARES = {"missing": None, "empty": 0, "halved": 0.5}
DAMAGE = [*product(TARGETS, SHARES), ("indexes", "missing"), ("*", "missing")]
SIZE = 2 * (2 * len(ROOM) + len(DAMAGE))
_CLONE_NEWNS = 0x20000


def run(folder, size, random):
    home = system.state_dir()
    mounted = _mount(home)
    print("The full disk is", "a tmpfs in a private mount namespace." if mounted else "a limit on the size of files.")
    fill = partial(_filled, home) if mounted else _capped
    full = [(f"{room:,} bytes free, {age} index", partial(fill, room)) for room in ROOM for age in ("new", "old")]
    damage = [(f"{target} {how}", partial(_damaged, home, target, SHARES[how])) for target, how in DAMAGE]
    cases = [(*case, state) for case in full + damage for state in ("stopped", "running")]
    cases = random.sample(cases, len(cases))[:size]
    root = repository(folder / "repo", {})
    try:
        with Provider() as provider:
            os.environ |= provider.environment()
            for number, (name, fault, state) in enumerate(cases):
                try:
                    faults = list(_case(root, 2 * number, name, fault, state))
                except subprocess.TimeoutExpired as error:
                    faults = [f"{error}; the log ends: {Service().log[-1500:]}"]
                print(f"{name}, {state}")
                yield from faults
    finally:
        launch.stop()
        if mounted:
            subprocess.run(["umount", "--lazy", home], check=True)
    print(f"{len(cases)} cases")


def _case(root, value, name, fault, state):
    launch.stop()
    _remove(system.state_dir().iterdir())
    write(root, modules(range(FILES), value))
    Service().start()
    if "new index" not in name:
        cli("repos", "add", root, "--name", "drill")
        cli("index", root)
    if state == "stopped":
        launch.stop()
    first = Service().process if state == "running" else None
    may_fail = "free" in name or name.startswith("repos.json")
    with fault():
        if "free" not in name:
            yield from _ask(root, value, may_fail=False)
        write(root, modules(range(FILES), value + 1))
        yield from _ask(root, value + 1, may_fail="free" in name)
        for command in (("index", root), ("status", root), ("repos", "add", root), ("clean",)):
            yield from _explained(cli(*command), may_fail)
    if name.startswith("repos.json"):
        _remove(system.state_dir().glob("repos.json"))  # as the message advises
    yield from _ask(root, value + 1, may_fail=False)
    yield from _explained(cli("repos", "add", root), may_fail=False)
    yield from _explained(cli("index", root), may_fail=False)
    if (status := cli("status", root, "--json").stdout).replace(" ", "").count('"vector_coverage":1.0') != 1:
        yield f"the vectors did not come back: {status}"
    yield from unlike_clean_build(root)
    if first and name == "* missing":
        with suppress(psutil.NoSuchProcess):
            first.terminate()  # no client can find it now, and it takes minutes to notice


def _ask(root, value, may_fail):
    """An answer is right, or says why it may not be."""
    for question in (("grep", "-F", "-c", f"x * {value} + "), ("search", "work_7_3", "-k", "1")):
        done = cli(*question, root, "--json")
        yield from _explained(done, may_fail)
        if "results" in (answer := json.loads(done.stdout or "{}")):
            hits = answer["results"]
            right = len(hits) == FILES if question[0] == "grep" else hits and f"x * {value} + " in hits[0]["text"]
            excused = may_fail and _names_cause(" ".join(answer["notes"]))
            if not (right if answer["fresh"] else excused):
                yield f"{question[0]} gave {len(hits)} results, fresh={answer['fresh']}: {answer['notes']}"


def _explained(done, may_fail):
    failed = done.returncode not in (0, 1, 3) and not (may_fail and _names_cause(done.stderr))
    if failed or any(sign in done.stderr for sign in ("Traceback", "Unexpected", "panicked", "fault of its own")):
        yield f"`{' '.join(done.args[3:5])}` exited with {done.returncode}: {done.stderr[-700:]}"


def _names_cause(message):
    return any(cause in message for cause in ("space", "File too large", "repos.json"))


def _mount(home):
    if ctypes.CDLL(None).unshare(_CLONE_NEWNS):
        return False
    commands = (["mount", "--make-rprivate", "/"], ["mount", "-t", "tmpfs", "-o", "size=32m,mode=700", "drill", home])
    return all(subprocess.run(command, capture_output=True).returncode == 0 for command in commands)


@contextmanager
def _filled(home, room):
    (ballast := home / "ballast").write_bytes(bytes(max(shutil.disk_usage(home).free - room, 0)))
    try:
        yield
    finally:
        ballast.unlink()


@contextmanager
def _capped(room):
    def cap(limit):
        for pid in (0, *([found["pid"]] if (found := launch.record()) else ())):
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (limit, hard))

    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    cap(room)
    try:
        yield
    finally:
        cap(soft)


@contextmanager
def _damaged(home, target, share):
    if share is None:
        _remove(home.glob(target))
    for path in [] if share is None else home.glob(target):
        with suppress(FileNotFoundError):
            os.truncate(path, int(path.stat().st_size * share))
    yield


def _remove(paths):
    for path in list(paths):
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)
