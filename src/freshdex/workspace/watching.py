"""Watchers say which paths may have changed. What did change is always read from the disk."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

from freshdex.workspace import mounts
from freshdex.workspace.portable import PortableWatcher


class Watcher(Protocol):
    compares_times: bool  # so it misses a write that changes none

    @property
    def note(self) -> str | None:
        """Why it checks every file instead of using events."""

    def drain(self) -> set[str]:
        """The freshness barrier: the files and folders where anything saved before this call may differ.

        "" means everywhere. A path is given once, so whoever drains it must reconcile it.
        """

    def wait(self) -> bool:
        """Blocks until there may be something to drain. False once closed. For one thread at a time."""

    def close(self) -> None: ...


def open_watcher(root: Path, portable: bool) -> Watcher:
    """A watcher that misses nothing saved after it is returned."""
    if portable or sys.platform != "linux":
        reason = "service.watcher is portable" if portable else "this system has no inotify"
        return PortableWatcher([root], f"Each query checks every file, because {reason}.", root)
    from freshdex.workspace.inotify import InotifyWatcher

    network_mounts = mounts.without_events(root)
    if "" in network_mounts:
        return PortableWatcher([], mounts.sweep_note("", network_mounts[""]), root)
    try:
        return InotifyWatcher(root, network_mounts)
    except OSError as error:
        reason = f"inotify is not available ({error.strerror}). Raise fs.inotify.max_user_instances"
        return PortableWatcher([], f"Each query checks every file, because {reason}.", root)


def open_folder_watcher(folders: Iterable[str | Path]) -> Watcher:
    """Wakes when a project may have appeared directly in one of the folders."""
    return PortableWatcher([Path(folder) for folder in folders], None, None)
