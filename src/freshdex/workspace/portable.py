"""The watcher for every system. Its events come late or never, so they only wake `wait`; the barrier is a poll."""

from __future__ import annotations

import os
import queue
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from freshdex.workspace import paths
from freshdex.workspace.polling import PolledEvents
from freshdex.workspace.watched_tree import WatchedTree

if TYPE_CHECKING:
    from watchdog.events import FileSystemEvent
    from watchdog.observers.api import BaseObserver

# A busy folder must not cause one sweep after another. Queries sweep for themselves, so they lose nothing by this.
_PAUSE_SECONDS = 0.25


class PortableWatcher:
    compares_times = True

    def __init__(self, folders: list[Path], note: str | None, root: Path | None) -> None:
        """Events in `folders` wake it. Without a `root`, only those of their own entries do, and it polls nothing."""
        self.note = note
        self._tree = WatchedTree(root, PolledEvents(), {}) if root else None
        self._drain_lock = threading.Lock()
        self._folders = folders
        self._recursive = root is not None
        self._state_dirs = tuple(
            f"{folder / state}{os.sep}" for folder in folders if (state := paths.state_dir_below(folder))
        )
        self._observers: list[BaseObserver] | None = None
        self._observers_lock = threading.Lock()
        self._woken = threading.Event()
        self._closed = threading.Event()

    def drain(self) -> set[str]:
        with self._drain_lock:
            return self._tree.drain() if self._tree else {""}

    def wait(self) -> bool:
        # Starting can mean a walk of the whole tree, so it is left to the thread that has the time.
        with self._observers_lock:
            if self._observers is None and self._folders and not self._closed.is_set():
                self._observers = []
                for folder in filter(os.path.isdir, self._folders):
                    # Past a limit, or on Windows a start that timed out. Sweeps still find every change.
                    with suppress(OSError, queue.Empty):
                        self._observers.append(self._observe(folder))
                self._woken.set()  # for what happened before now

        if not self._closed.is_set():
            self._woken.wait()
            self._closed.wait(_PAUSE_SECONDS)
            self._woken.clear()
        return not self._closed.is_set()

    def close(self) -> None:
        self._closed.set()
        self._woken.set()
        with self._observers_lock:
            while self._observers:
                observer = self._observers.pop()
                observer.stop()
                observer.join()

    def _observe(self, folder: Path) -> BaseObserver:
        from watchdog import events
        from watchdog.observers import Observer

        # Not opens and closes, which our own reads cause.
        event_types: list[type[FileSystemEvent]] = [
            events.DirCreatedEvent,
            events.DirDeletedEvent,
            events.DirMovedEvent,
        ]
        if self._recursive:
            event_types += [
                events.FileCreatedEvent,
                events.FileDeletedEvent,
                events.FileMovedEvent,
                events.FileModifiedEvent,
            ]

        handler = events.FileSystemEventHandler()
        handler.on_any_event = self._on_event  # type: ignore[method-assign]
        observer = Observer()
        observer.schedule(
            handler, folder, recursive=self._recursive, event_filter=[*event_types, events.EventsLostEvent]
        )
        observer.start()
        return observer

    def _on_event(self, event: FileSystemEvent) -> None:
        path = os.fsdecode(event.dest_path or event.src_path)
        is_git_internal = f"{os.sep}.git{os.sep}" in path and os.path.basename(path) not in ("index", "exclude")
        if not is_git_internal and not (path + os.sep).startswith(self._state_dirs):
            self._woken.set()
