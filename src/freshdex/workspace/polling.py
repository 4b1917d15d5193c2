"""Events for a system that sends none in time: each read compares every watched folder with how it was."""

import errno
import stat
import time
from array import array
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from freshdex.core import stats
from freshdex.workspace import reading
from freshdex.workspace.watched_tree import ANY_FILE, Event


class _Contents(NamedTuple):
    """A folder at one moment, in about twenty bytes for each entry."""

    stamp: str  # its own, which changes when an entry comes or goes
    names: str  # between slashes
    hashes: "array[int]"  # of each entry's stat: even for a file, and odd for a folder
    recent: frozenset[str] = frozenset()  # the entries that could change again without changing their stat


_UNREADABLE = _Contents("", "", array("q"))


class PolledEvents:
    def __init__(self) -> None:
        self._numbers = count()
        self._watches: dict[str, int] = {}
        self._watched: dict[int, tuple[str, _Contents]] = {}

    def add_watch(self, folder: str) -> int:
        contents = _contents(folder, None)
        if folder not in self._watches:
            self._watches[folder] = watch = next(self._numbers)
            self._watched[watch] = folder, contents
        return self._watches[folder]

    def remove_watch(self, watch: int) -> None:
        if watched := self._watched.pop(watch, None):
            del self._watches[watched[0]]

    def read(self) -> list[Event]:
        events: list[Event] = []
        for watch, (folder, old) in self._watched.items():
            try:
                new = _contents(folder, old)
            except OSError:
                new = _UNREADABLE
            if new is _UNREADABLE or old is _UNREADABLE:
                events.append(Event(watch, ""))
            elif new is not old:
                events += _differences(watch, old, new)
            self._watched[watch] = folder, new
        return events


def _contents(folder: str, old: _Contents | None) -> _Contents:
    """`old` itself, if nothing differs."""
    now, own_stat = time.time_ns(), stats.lstat(folder)
    if not stat.S_ISDIR(own_stat.st_mode):
        raise NotADirectoryError(errno.ENOTDIR, "Not a directory")

    entries = stats.of_entries(folder)
    hashes = [
        hash((entry.st_mode, entry.st_ino)) | 1  # a folder's times are its own watch's business
        if stat.S_ISDIR(entry.st_mode)
        else hash((entry.st_mode, entry.st_ino, entry.st_size, entry.st_mtime_ns, entry.st_ctime_ns)) & ~1
        for entry in entries.values()
    ]
    new = _Contents(reading.trusted_stamp(own_stat, now), "/".join(entries), array("q", hashes))
    if old and new == old and new.stamp:
        return old

    files = (name for name, entry in entries.items() if not stat.S_ISDIR(entry.st_mode))
    return new._replace(recent=frozenset(name for name in files if reading.too_recent(entries[name], now)))


def _differences(watch: int, old: _Contents, new: _Contents) -> Iterator[Event]:
    # A file may have come and gone again, and have been indexed in between.
    if not old.stamp or old.stamp != new.stamp:
        yield Event(watch, ANY_FILE)

    before, after = (set(zip(one.names.split("/"), one.hashes, strict=False)) for one in (old, new))
    yield from {Event(watch, name, bool(stat_hash & 1)) for name, stat_hash in before ^ after}
    yield from (Event(watch, name) for name in old.recent)
