"""Parsing in worker processes, so that a grammar that crashes or hangs affects only the one file."""

import pickle
import subprocess
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any

from freshdex.core import cancellation, system
from freshdex.core.errors import FreshdexError
from freshdex.core.records import Parsed
from freshdex.parsing import processes
from freshdex.parsing.processes import Worker

Job = tuple[str, bytes, str]  # a file's path and content, and the language that the settings give it, if any
Outcome = tuple[str, Parsed] | None  # its language and what was parsed, or None if it is binary

JOB_BYTES = 96 << 10  # small files go to a worker together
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

    def map(self, task: str, jobs: Iterable[tuple[Any, ...]], seconds: float) -> Iterator[Any]:
        """The outcomes of a function of this package, such as "structural.find", in order. None where it died.

        A job is its arguments, of which the first is a file's path.
        """
        running: deque[Future[list[Any]]] = deque()
        try:
            for batch in _batches(jobs):
                running.append(self._threads.submit(self._each, task, batch, seconds, lambda job: None))
                if len(running) > self.size:
                    yield from _result(running.popleft())
            while running:
                yield from _result(running.popleft())
        finally:
            for future in running:
                future.cancel()

    def warm(self, count: int) -> None:
        """Starts workers ahead of their first job."""
        with self._lock:
            while len(self._workers) < min(count, self.size) and not self._closed:
                self._idle.append(self._start())

    def adopt(self, workers: list[Worker]) -> None:
        with self._lock:
            self._workers.update(workers)
            self._idle += workers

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

        def by_lines(file: Job) -> Outcome:
            outcomes: list[Outcome] = []
            for _ in range(3):
                if self._run("parse.by_lines", [file], 0, outcomes) is None:
                    return outcomes[0]
            message = f"A parsing process keeps stopping at {file[0]!r}. Check free memory, or exclude the file."
            raise FreshdexError("service", message)

        return self._each("parse.parse", files, seconds, by_lines)

    def _each(self, task: str, jobs: Sequence[Any], seconds: float, on_death: Callable[[Any], Any]) -> list[Any]:
        outcomes: list[Any] = []
        while len(outcomes) < len(jobs):
            exit_code = self._run(task, jobs[len(outcomes) :], seconds, outcomes)
            if exit_code is None:
                break

            # SIGKILL and SIGTERM come from outside and say nothing about the file, which gets another try.
            culprit = jobs[len(outcomes)]
            if exit_code not in (-9, -15) or self._run(task, [culprit], seconds, outcomes) is not None:
                outcomes.append(on_death(culprit))
        return outcomes

    def _run(self, task: str, jobs: Sequence[Any], seconds: float, outcomes: list[Any]) -> int | None:
        """Appends each job's outcome. If the worker dies first, returns its exit code."""
        with self._lock:
            if self._closed:
                raise FreshdexError("service", "Indexing was stopped.")
            worker = self._idle.pop() if self._idle else self._start()

        assert worker.stdin and worker.stdout
        try:
            pickle.dump((task, seconds, jobs), worker.stdin, pickle.HIGHEST_PROTOCOL)
            worker.stdin.flush()
            for _ in jobs:
                outcomes.append(pickle.load(worker.stdout))
        except (EOFError, OSError, pickle.UnpicklingError):
            with suppress(subprocess.TimeoutExpired):
                worker.wait(1)
            return self._end(worker)

        with self._lock:
            self._idle.append(worker)
        return None

    def _start(self) -> Worker:
        worker = processes.start()
        self._workers.add(worker)
        return worker

    def _end(self, worker: Worker) -> int:
        worker.kill()
        with self._lock:
            self._workers.discard(worker)
        with suppress(OSError), worker:  # closes its pipes
            pass
        return worker.wait()


def _batches(jobs: Iterable[tuple[Any, ...]]) -> Iterator[list[tuple[Any, ...]]]:
    batch, size = [], 0
    for job in jobs:
        batch.append(job)
        size += sum(len(argument) for argument in job if isinstance(argument, bytes))
        if size >= JOB_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _result(future: Future[list[Any]]) -> list[Any]:
    while not future.done():
        cancellation.check()
        wait([future], cancellation.POLL_SECONDS)
    return future.result()
