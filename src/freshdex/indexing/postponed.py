"""Files that keep changing, such as a log. Each is indexed when it has been quiet for a while, or a query needs it.

The wait grows with the file's size, so however a file changes, it takes a bounded share of the disk and the CPU.
"""

import os
import threading
import time
from collections.abc import Collection
from pathlib import Path

from freshdex.core import stats
from freshdex.workspace import paths

LARGE_BYTES = 128 << 10  # a smaller file is postponed only from its second change in a row
BYTES_A_SECOND = 50_000  # of waiting; indexing is some thirty times as fast
LEAST_SECONDS = 1.0
_MOST_REMEMBERED = 1000  # a reconcile of more files than this is a build or a checkout, not a writer at work


def _quiet_seconds(size: int) -> float:
    return max(LEAST_SECONDS, size / BYTES_A_SECOND)


def _changed_at(file_stat: os.stat_result) -> float:
    return max(file_stat.st_mtime, file_stat.st_ctime)


def _is_quiet(file_stat: os.stat_result) -> bool:
    return abs(time.time() - _changed_at(file_stat)) >= _quiet_seconds(file_stat.st_size)


class PostponedFiles:
    """The paths whose records are known to be behind the disk. Safe to share between threads."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._lock = threading.Lock()
        self._waiting: set[str] = set()
        self._reconciling: set[str] = set()  # still behind, until the reconcile under way ends
        self._began = 0.0
        self._indexed_at: dict[str, float] = {}  # for recent files: when the reconcile that stored each began

    def __contains__(self, path: str) -> bool:
        with self._lock:
            return path in self._waiting or path in self._reconciling

    def paths(self) -> set[str]:
        with self._lock:
            return self._waiting | self._reconciling

    def without_waiting(self, changed: set[str]) -> set[str]:
        """One more change to a file that is waiting is no news, unless a folder has taken its place."""
        with self._lock:
            return {path for path in changed if path not in self._waiting or os.path.isdir(self._root / path)}

    def postpone(self, path: str, file_stat: os.stat_result) -> bool:
        """Whether this changed file is to wait. If so, it is now waiting."""
        changed_again = 0 < _changed_at(file_stat) - self._indexed_at.get(path, 0) < _quiet_seconds(file_stat.st_size)
        if not (changed_again or file_stat.st_size >= LARGE_BYTES) or _is_quiet(file_stat):
            return False
        with self._lock:
            self._waiting.add(path)
        return True

    def begin(self, reconciled: Collection[str]) -> set[str]:
        """As a reconcile begins: the waiting files that it covers. It must read each, or postpone it again."""
        self._began = time.time()
        with self._lock:
            self._reconciling = {path for path in self._waiting if paths.covers(reconciled, path)}
            self._waiting -= self._reconciling
            return set(self._reconciling)

    def end(self, indexed: Collection[str]) -> None:
        oldest = self._began - _quiet_seconds(LARGE_BYTES)
        self._indexed_at = {path: moment for path, moment in self._indexed_at.items() if moment > oldest}
        if len(indexed) <= _MOST_REMEMBERED:
            self._indexed_at |= dict.fromkeys(indexed, self._began)
        with self._lock:
            self._reconciling = set()

    def due(self) -> set[str]:
        """The waiting files that have been quiet for long enough, or are gone."""
        with self._lock:
            waiting = set(self._waiting)
        return set(filter(self._is_due, waiting))

    def _is_due(self, path: str) -> bool:
        try:
            return _is_quiet(stats.lstat(self._root / path))
        except OSError:
            return True
