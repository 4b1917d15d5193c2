"""Files with more than one name. A write through one name sends no event for the others, so they are polled."""

import os
import stat
import time
from pathlib import Path

from freshdex.core import stats
from freshdex.workspace import reading


class HardLinks:
    """Polls the files of a root that have several names."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._stamps: dict[str, str] = {}  # by path; empty while too recent to trust

    def add(self, path: str, file_stat: os.stat_result) -> bool:
        """Notes a file before it is read. True if it is newly known to have another name."""
        if file_stat.st_nlink < 2 or not stat.S_ISREG(file_stat.st_mode) or path in self._stamps:
            return False
        self._stamps[path] = reading.trusted_stamp(file_stat, time.time_ns())
        return True

    def drain(self) -> set[str]:
        """The files that may have changed. As with a watcher, whoever drains a path must reconcile it."""
        changed, now = set(), time.time_ns()
        for path, stamp in self._stamps.copy().items():
            try:
                file_stat = stats.lstat(f"{self._root}/{path}")
            except OSError:
                file_stat = None
            if file_stat and reading.stamp(file_stat) == stamp:
                continue

            changed.add(path)
            if file_stat and file_stat.st_nlink > 1:
                self._stamps[path] = reading.trusted_stamp(file_stat, now)
            else:
                del self._stamps[path]
        return changed
