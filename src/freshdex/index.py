"""`Index`: one repository, searched in this process."""

import os
import weakref
from typing import Self

from freshdex import config
from freshdex.engine import Engine
from freshdex.model import FileInfo, Query, Results, Status, Where
from freshdex.operations import Operations, PathLike
from freshdex.workspace import roots


class Index(Operations[Results]):
    """The git work tree around `root`, or else the folder itself. A folder below the work tree narrows each query.

    Every query first brings the index up to date with the disk. Only `index()` makes vectors.
    Relative paths start from `root`. One `Index` may be shared between threads.
    """

    def __init__(self, root: PathLike = ".") -> None:
        self._base = os.path.abspath(os.path.expanduser(root))
        self._root = str(roots.resolve(Where((self._base,)))[0].root)
        self._engine = Engine(config.load(), watch=True)
        self._close = weakref.finalize(self, self._engine.close)

    def index(self, force: bool = False) -> Status:
        """Builds the text index and all vectors now. `force` parses every file again, and keeps the vectors."""
        return self._engine.index(self._where((), ()), force=force)[0]

    def status(self) -> Status:
        return self._engine.status(self._where((), ()))[0]

    def files(self, skipped: bool = False) -> list[FileInfo]:
        """Every file, indexed or not; with `skipped`, only those left out, each with its reason."""
        return self._engine.files(self._where((), ()), skipped=skipped)

    def close(self) -> None:
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _where(self, paths: tuple[str, ...], repos: tuple[str, ...]) -> Where:
        if repos:
            return Where(paths, repos)
        return Where(tuple(os.path.join(self._base, path) for path in paths) or (self._base,), root=self._root)

    def _ask(self, query: Query) -> Results:
        return self._engine.ask(query)
