"""Clients of the service. Standard library only, and quick to import: every CLI query comes through here."""

import os
import time
from collections import deque
from collections.abc import Callable, Coroutine, Iterator
from dataclasses import replace
from typing import Any, Self, TypeVar

from freshdex.api.library import Operations, PathLike, locate
from freshdex.api.operations import Symbols
from freshdex.api.query import Query
from freshdex.client.remote import Remote, is_busy
from freshdex.core import cancellation
from freshdex.core.errors import FreshdexError
from freshdex.core.places import Where
from freshdex.core.results import FileInfo, Results, Status
from freshdex.workspace import config

__all__ = ["AsyncClient", "Client", "Remote"]

T = TypeVar("T")


class Client(Operations[Results]):
    """`Index`'s methods, answered by this user's service (started when needed) or by the one at `url`.

    `root` defaults to the current folder. Relative paths start there.
    """

    def __init__(self, root: PathLike | None = None, *, url: str | None = None, token: str | None = None) -> None:
        settings = config.load()
        service = settings.service
        if token is None:
            # A token set for one server is never sent to another.
            token = service.token if not url or service.url in ("", url) else ""
        self._remote = Remote(
            replace(settings, service=service._replace(url=url or service.url, token=token)), stand_in=True
        )
        self._root = os.path.abspath(os.path.expanduser(os.curdir if root is None else root))

    def index(self, force: bool = False) -> Status:
        """Builds the index now, and waits for the vectors too. `force` reads and parses every file again."""
        return _last(self._indexing(force))

    def wait_for_ready(self, timeout: float | None = None, *, vectors: bool = False) -> Status:
        """Waits until the text is indexed, or the vectors too. Raises TimeoutError after `timeout` seconds."""
        return _last(self._waiting(timeout, vectors))

    def status(self) -> Status:
        """The repository's state and progress."""
        return self._remote.status(self._where())[0]

    def files(self, skipped: bool = False) -> list[FileInfo]:
        """What is in the index and what is out; with `skipped`, only the latter."""
        return self._remote.files(self._where(), skipped=skipped)

    def close(self) -> None:
        """Leaves the service running for other clients."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _where(self, paths: tuple[str, ...] = (), repos: tuple[str, ...] = ()) -> Where:
        return Where(paths, repos) if repos else locate(self._root, paths)

    def _ask(self, query: Query) -> Results:
        return self._remote.ask(query)

    def _indexing(self, force: bool) -> Iterator[Status]:
        """Starts or joins a run, and yields its state every so often until it is done."""
        yield from _until_ready(self._remote.follow_index(self._where(), force=force), None, vectors=True)

    def _waiting(self, timeout: float | None, vectors: bool) -> Iterator[Status]:
        where = self._where()
        try:
            yield from _until_ready(self._remote.follow_index(where), timeout, vectors=vectors)
        except FreshdexError as error:
            if error.code != "forbidden":
                raise
            # A token that can only read cannot order a run, but any query starts one.
            self._remote.ask(Query(Symbols("ready"), where, k=1, wait=0))
            yield from _until_ready(self._remote.follow_status(where), timeout, vectors=vectors)


class AsyncClient(Operations[Coroutine[Any, Any, Results]]):
    """`Client`, with methods to await. Each call runs on one of the event loop's worker threads."""

    def __init__(self, root: PathLike | None = None, *, url: str | None = None, token: str | None = None) -> None:
        self._client = Client(root, url=url, token=token)

    async def index(self, force: bool = False) -> Status:
        """Builds the index now, and waits for the vectors too. `force` reads and parses every file again."""
        return await _last_async(self._client._indexing(force))

    async def wait_for_ready(self, timeout: float | None = None, *, vectors: bool = False) -> Status:
        """Waits until the text is indexed, or the vectors too. Raises TimeoutError after `timeout` seconds."""
        return await _last_async(self._client._waiting(timeout, vectors))

    async def status(self) -> Status:
        """The repository's state and progress."""
        return await _in_thread(self._client.status)

    async def files(self, skipped: bool = False) -> list[FileInfo]:
        """What is in the index and what is out; with `skipped`, only the latter."""
        return await _in_thread(lambda: self._client.files(skipped))

    async def close(self) -> None:
        """Leaves the service running for other clients."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _where(self, paths: tuple[str, ...] = (), repos: tuple[str, ...] = ()) -> Where:
        return self._client._where(paths, repos)

    async def _ask(self, query: Query) -> Results:
        return await _in_thread(lambda: self._client._ask(query))


def _until_ready(steps: Iterator[list[Status]], timeout: float | None, *, vectors: bool) -> Iterator[Status]:
    began = time.monotonic()
    for status, *_ in steps:
        if status.status == "error":
            raise FreshdexError("storage", status.error or "Indexing failed. Run `freshdex doctor`.")
        yield status
        if not vectors and status.status in ("watching", "ready"):
            return
        if timeout is not None and is_busy(status) and time.monotonic() - began >= timeout:
            raise TimeoutError(f"{status.repo} is not ready after {timeout:g} s.")


def _last(steps: Iterator[Status]) -> Status:
    return deque(steps, maxlen=1)[0]


async def _last_async(steps: Iterator[Status]) -> Status:
    # A step at a time, so that cancelling the task ends the wait.
    last = await _in_thread(lambda: next(steps))
    while step := await _in_thread(lambda: next(steps, None)):
        last = step
    return last


async def _in_thread(work: Callable[[], T]) -> T:
    """If the task is cancelled, the thread hangs up, which ends the work in the service too."""
    import asyncio
    import threading

    cancelled = threading.Event()
    try:
        return await asyncio.to_thread(cancellation.run, work, cancelled)
    finally:
        cancelled.set()
