"""The Linux watcher. The kernel queues an event before the write returns, so reading the queue is the barrier."""

import os
import select
import threading
from pathlib import Path

from inotify_simple import INotify, flags

from freshdex.workspace.watched_tree import Event, WatchedTree

# Not opens, reads or read-only closes, which we cause ourselves. CLOSE_WRITE is all that a write through mmap sends.
_EVENT_MASK = (
    (flags.MODIFY | flags.CLOSE_WRITE | flags.ATTRIB | flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO)
    | (flags.DELETE_SELF | flags.MOVE_SELF)
    | (flags.ONLYDIR | flags.DONT_FOLLOW | flags.EXCL_UNLINK)
)


class _KernelEvents:
    def __init__(self, inotify: INotify) -> None:
        self._inotify = inotify

    def add_watch(self, folder: str) -> int:
        return int(self._inotify.add_watch(folder, _EVENT_MASK))

    def remove_watch(self, watch: int) -> None:
        self._inotify.rm_watch(watch)

    def read(self) -> list[Event] | None:
        events = self._inotify.read(timeout=0)
        if any(event.mask & flags.Q_OVERFLOW for event in events):
            return None
        return [Event(watch, name, bool(mask & flags.ISDIR)) for watch, mask, _, name in events]


class InotifyWatcher:
    compares_times = False

    def __init__(self, root: Path, network_mounts: dict[str, str]) -> None:
        self._closed = False
        self._drain_lock, self._wait_lock = threading.Lock(), threading.Lock()
        self._inotify = INotify()
        self._wake_fd = os.eventfd(0, os.EFD_CLOEXEC)
        self._tree = WatchedTree(root, _KernelEvents(self._inotify), network_mounts)

    @property
    def note(self) -> str | None:
        return self._tree.note

    def drain(self) -> set[str]:
        with self._drain_lock:
            return {""} if self._closed else self._tree.drain()

    def wait(self) -> bool:
        with self._wait_lock:
            if not self._closed:
                poller = select.poll()
                poller.register(self._inotify, select.POLLIN)
                poller.register(self._wake_fd, select.POLLIN)
                poller.poll()
            return not self._closed

    def close(self) -> None:
        with self._drain_lock:
            if self._closed:
                return
            self._closed = True
            os.eventfd_write(self._wake_fd, 1)
            with self._wait_lock:
                self._inotify.close()
                os.close(self._wake_fd)
