"""Parsing in worker processes, so that a grammar that crashes or hangs affects only the one file."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from freshdex.core import system
from freshdex.core.errors import FreshdexError
from freshdex.core.records import Parsed

Worker = subprocess.Popen[bytes]
Job = tuple[str, bytes, str]  # a file's path and content, and the language that the settings give it, if any
Outcome = tuple[str, Parsed] | None  # its language and what was parsed, or None if it is binary

_MAX_WORKERS = 8  # past this, the one writer is the limit


class ParsePool:
    """The processes that all repositories share. They start on demand."""

    def __init__(self, workers: int) -> None:
        self.size = workers or min(system.cores(), _MAX_WORKERS)
        self._threads = ThreadPoolExecutor(self.size, "freshdex-parse")
        self._lock = threading.Lock()
        self._idle: list[Worker] = []
        self._workers: set[Worker] = set()
        self._closed = False

    def submit(self, files: Sequence[Job], seconds: float) -> Future[list[Outcome]]:
        return self._threads.submit(self._parse, files, seconds)

    def warm(self, count: int) -> None:
        """Starts workers ahead of their first job."""
        with self._lock:
            while len(self._workers) < min(count, self.size) and not self._closed:
                self._idle.append(self._start())

    def trim(self, keep: int) -> None:
        """Ends all but `keep` of the idle workers, which frees their memory."""
        with self._lock:
            spare, self._idle = self._idle[keep:], self._idle[:keep]
        for worker in spare:
            self._end(worker)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for worker in self._workers:
                worker.kill()
        self._threads.shutdown(cancel_futures=True)
        self.trim(0)

    def _parse(self, files: Sequence[Job], seconds: float) -> list[Outcome]:
        """Parses every file. One that its worker dies on is cut into plain lines."""
        outcomes: list[Outcome] = []
        while len(outcomes) < len(files):
            exit_code = self._run(files[len(outcomes) :], seconds, outcomes)
            if exit_code is None:
                break

            # SIGKILL and SIGTERM come from outside and say nothing about the file, which gets another try.
            culprit = files[len(outcomes)]
            if exit_code in (-9, -15) and self._run([culprit], seconds, outcomes) is None:
                continue

            for _ in range(3):
                if self._run([culprit], seconds, outcomes, plain=True) is None:
                    break
            else:
                raise FreshdexError(
                    "service",
                    f"A parsing process keeps stopping at {culprit[0]!r}. Check free memory, or exclude the file.",
                )
        return outcomes

    def _run(self, files: Sequence[Job], seconds: float, outcomes: list[Outcome], plain: bool = False) -> int | None:
        """Appends each file's outcome. If the worker dies first, returns its exit code."""
        with self._lock:
            if self._closed:
                raise FreshdexError("service", "Indexing was stopped.")
            worker = self._idle.pop() if self._idle else self._start()

        assert worker.stdin and worker.stdout
        try:
            pickle.dump((seconds, plain, files), worker.stdin, pickle.HIGHEST_PROTOCOL)
            worker.stdin.flush()
            for _ in files:
                outcomes.append(pickle.load(worker.stdout))
        except (EOFError, OSError, pickle.UnpicklingError):
            with suppress(subprocess.TimeoutExpired):
                worker.wait(1)
            return self._end(worker)

        with self._lock:
            self._idle.append(worker)
        return None

    def _start(self) -> Worker:
        # -P: a module in the current folder must not be imported in place of one of ours.
        command = [sys.executable, "-P", "-m", "freshdex.indexing.worker"]
        worker = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=os.path.dirname(os.__file__),  # a folder that will not be deleted or unmounted
            pipesize=1 << 18,
        )
        self._workers.add(worker)
        return worker

    def _end(self, worker: Worker) -> int:
        worker.kill()
        with self._lock:
            self._workers.discard(worker)
        with suppress(OSError), worker:  # closes its pipes
            pass
        return worker.wait()
