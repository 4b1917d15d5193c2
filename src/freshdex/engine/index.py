"""`Index`: one repository, searched in this process."""

import os
import threading
import weakref
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self

from freshdex.api.library import Operations, PathLike, locate
from freshdex.api.query import Query
from freshdex.core.errors import FreshdexError
from freshdex.core.places import Where
from freshdex.core.results import FileInfo, Results, Status
from freshdex.core.spelling import real_path
from freshdex.engine.engine import Engine
from freshdex.workspace import config, git, roots


class Index(Operations[Results]):
    """The git work tree around `root`, or else the folder itself. A folder below the work tree narrows each query.

    Every query first brings the index up to date with the disk. Vectors are made only on request.
    Relative paths start from `root`. One `Index` may be shared between threads, and used in a forked child.
    """

    def __init__(self, root: PathLike = ".") -> None:
        self._base = os.path.abspath(os.path.expanduser(root))
        self._root = roots.resolve(Where((self._base,)))[0].root
        self._settings = config.load()
        self._engine: Engine | None = None
        self._closed = False
        with self._using():
            _indexes.add(self)

    def index(self, force: bool = False) -> Status:
        """Builds the text index and all vectors now. `force` parses every file again, and keeps the vectors."""
        with self._using() as engine:
            return engine.index(self._where(), force=force)[0]

    def wait_for_ready(self, timeout: float | None = None, *, vectors: bool = False) -> Status:
        """Indexes the text, or makes the vectors too. After `timeout` seconds it raises TimeoutError, and goes on."""
        outcome: Future[Status] = Future()

        def work() -> None:
            try:
                with self._using() as engine:
                    if not vectors:
                        engine.await_text(self._where())
                    outcome.set_result(self.index() if vectors else self.status())
            except Exception as error:  # noqa: BLE001 - raised again by the future
                outcome.set_exception(error)

        threading.Thread(target=work, name="freshdex-ready", daemon=True).start()
        try:
            return outcome.result(None if timeout is None else min(float(timeout), threading.TIMEOUT_MAX))
        except TimeoutError:
            raise TimeoutError(f"{self._root.name} is not ready after {timeout:g} s.") from None

    def status(self) -> Status:
        with self._using() as engine:
            return engine.status(self._where())[0]

    def files(self, skipped: bool = False) -> list[FileInfo]:
        """Every file, indexed or not; with `skipped`, only those left out, each with its reason."""
        with self._using() as engine:
            return engine.files(self._where(), skipped=skipped)

    def close(self) -> None:
        self._closed = True
        if self._engine:
            self._close_engine()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _where(self, paths: tuple[str, ...] = (), repos: tuple[str, ...] = ()) -> Where:
        if repos:
            return Where(paths, repos)
        where = locate(self._base, paths)

        # "../" or a link may lead to another repository, but makes no index of just any folder.
        resolved = (Path(real_path(os.path.join(self._base, path))) for path in paths if not os.path.isabs(path))
        if not where.root and any(not (path.is_relative_to(self._root) or git.work_tree(path)) for path in resolved):
            return replace(where, root=str(self._root))
        return where

    def _ask(self, query: Query) -> Results:
        with self._using() as engine:
            return engine.ask(query)

    @contextmanager
    def _using(self) -> Iterator[Engine]:
        with _forks.lock:
            if _forks.unsafe:
                raise FreshdexError("service", _FORKED_WHILE_BUSY)
            if self._closed:
                raise FreshdexError("service", "This index was closed. Open another.")
            if self._engine is None:
                self._engine = Engine(self._settings, watch=True)
                self._close_engine = weakref.finalize(self, self._engine.close)
            _forks.calls += 1
        try:
            yield self._engine
        finally:
            with _forks.lock:
                _forks.calls -= 1


# A forked child has none of its parent's threads, shares its watchers' queues, and must not inherit a SQLite
# connection or a write lock. So those are given up before a fork, and the child starts engines of its own.

_FORKED_WHILE_BUSY = (
    "This process was forked while an Index was at work, so it cannot use one. "
    'Fork between calls, start processes with the "spawn" method, or use freshdex.Client.'
)


class _Forks:
    def __init__(self) -> None:
        self.lock = threading.RLock()  # held across a fork, so that no call begins meanwhile
        self.calls = 0
        self.unsafe = False  # in this process
        self._busy = False  # at the last fork
        self._inherited: list[Engine] = []  # never closed or collected, as what they hold is the parent's

    def before(self) -> None:
        self.lock.acquire()
        self._busy = self.calls > 0 or not all(
            index._engine.catalog.release_files() for index in _indexes if index._engine
        )

    def in_child(self) -> None:
        self.lock, self.calls, self.unsafe = threading.RLock(), 0, self.unsafe or self._busy
        for index in _indexes:
            if index._engine:
                index._close_engine.detach()
                self._inherited.append(index._engine)
                index._engine = None


_indexes: weakref.WeakSet[Index] = weakref.WeakSet()
_forks = _Forks()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_forks.before, after_in_parent=lambda: _forks.lock.release(), after_in_child=_forks.in_child
    )
