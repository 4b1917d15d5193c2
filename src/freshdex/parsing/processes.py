"""Starts parsing processes. It loads little, so that a service can start them before it loads its own libraries."""

import os
import subprocess
import sys

Worker = subprocess.Popen[bytes]

_early: list[Worker] = []


def start() -> Worker:
    # -P: a module in the current folder must not be imported in place of one of ours.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "freshdex.parsing.worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        cwd=os.path.dirname(os.__file__),  # a folder that will not be deleted or unmounted
        pipesize=1 << 18,
    )


def start_early(count: int) -> None:
    _early.extend(start() for _ in range(count))


def take_early() -> list[Worker]:
    workers = _early.copy()
    _early.clear()
    return workers
