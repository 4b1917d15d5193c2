"""Which folders of a root are watched, and which paths their events call into question."""

import errno
import os
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from freshdex.core.errors import FreshdexError
from freshdex.core.settings import REPO_SETTINGS
from freshdex.workspace import git, mounts, paths, policy, rules

ANY_FILE = "/"
MAX_PATHS = 10_000  # past this, one sweep costs less than checking each path

_LIMIT_NOTE = "Each query checks every file, because the watch limit was reached. Raise fs.inotify.max_user_watches."


class Event(NamedTuple):
    watch: int
    name: str  # of an entry. Empty if the folder itself has moved or gone; ANY_FILE if there is no telling which.
    is_folder: bool = False


class Events(Protocol):
    """inotify, or a comparison of each folder with how it was."""

    def add_watch(self, folder: str) -> int:
        """The same for a folder that is watched already."""

    def remove_watch(self, watch: int) -> None: ...

    def read(self) -> list[Event] | None:
        """All that happened since the last call. None if some of it is lost."""


@dataclass(eq=False)
class _WatchedCheckout:
    """A checkout that is the root or is inside it."""

    path: str  # relative to the root
    checkout: git.Checkout
    repositories: frozenset[Path]  # its repository and those that it is inside
    index_exceptions: set[str] = field(default_factory=set)  # see rules.index_exceptions
    always_watched: set[str] = field(default_factory=set)  # those and the folders above them, even if ignored


@dataclass(slots=True)
class _WatchedFolder:
    watch: int
    owner: _WatchedCheckout | None = None  # None: not indexed, and watched only for a change to its .git
    children: set[str] = field(default_factory=set)


@dataclass
class _Changes:
    """What one drain has found."""

    dirty: set[str] = field(default_factory=set)  # paths to reconcile
    rewatch: set[str] = field(default_factory=set)  # folders whose watches must be set up again
    recheck: set[_WatchedCheckout] = field(default_factory=set)  # their git index may have changed


class WatchedTree:
    """Watches each folder that git does not ignore. A folder is watched before it is read, so nothing is missed."""

    def __init__(self, root: Path, events: Events, network_mounts: dict[str, str]) -> None:
        self.note: str | None = None
        self._root, self._events = root, events
        self._network_mounts = network_mounts
        self._state_dir = paths.state_dir_below(root)
        self._folders: dict[str, _WatchedFolder] = {}
        self._paths_by_watch: defaultdict[int, set[str]] = defaultdict(set)  # a bind mount gives one watch two paths
        self._git_dir_watches: dict[str, int] = {}  # a checkout's folder -> the watch on its git folder
        self._polled_checks: dict[str, list[Callable[[], bool]]] = {}  # by folder: for changes that send no event
        self._unwatchable: dict[str, str] = {}  # a folder to sweep at every drain -> why
        self._folders_to_retry: set[str] = set()

        self._update_watches(_Changes(rewatch={""}))

    def drain(self) -> set[str]:
        """For one thread at a time."""
        changes = self._read_events()
        changes.rewatch |= self._folders_to_retry
        changes.rewatch.update(
            path for path, checks in self._polled_checks.items() if any(has_changed() for has_changed in checks)
        )
        changes.dirty |= changes.rewatch
        if changes.rewatch or changes.recheck:
            self._update_watches(changes)

        dirty = paths.outermost(changes.dirty.union(self._unwatchable))
        return dirty if len(dirty) <= MAX_PATHS else {""}

    def _read_events(self) -> _Changes:
        if (events := self._events.read()) is None:
            return _Changes(rewatch={""})

        changes, index_writes = _Changes(), Counter[int]()
        for watch, name, is_folder in events:
            if name in ("index", ANY_FILE):
                index_writes[watch] += 1

            for path in self._paths_by_watch.get(watch, ()):
                changed, owner = paths.join(path, name), self._folders[path].owner
                if name in ("", ".git"):
                    changes.rewatch.add(path)
                elif owner is None or changed == self._state_dir:
                    continue
                elif name == ".gitignore":
                    changes.rewatch.add(path)
                    changes.recheck.add(owner)
                elif is_folder:
                    changes.rewatch.add(changed)
                else:
                    changes.dirty.add(path if name in (REPO_SETTINGS, ANY_FILE) else changed)

        for path, watch in self._git_dir_watches.items():
            if index_writes[watch] and (owner := self._folders[path].owner):
                changes.recheck.add(owner)
                if index_writes[watch] > 1:  # a change that was undone may have been listed in between
                    changes.dirty.add(path)
        return changes

    def _update_watches(self, changes: _Changes) -> None:
        """Brings the watches in line with the disk."""
        self._folders_to_retry = set()
        try:
            while changes.rewatch or changes.recheck:
                folders, changes.rewatch = paths.outermost(changes.rewatch), set()
                old_watches = {watch for folder in folders for watch in self._forget_subtree(folder)}
                while folders:
                    folders = {
                        child for path in self._folders_to_watch(folders) for child in self._watch_folder(path, changes)
                    }
                self._remove_unused_watches(old_watches)
                while changes.recheck:
                    self._recheck_index(changes.recheck.pop(), changes)
        except OSError:  # out of watches: hand them all back, since other programs need them too
            self._remove_unused_watches({*self._forget_subtree(""), *self._paths_by_watch})
            self._unwatchable = {"": _LIMIT_NOTE}
            self._folders_to_retry = set()
        self.note = next(iter(self._unwatchable.values()), None)

    def _forget_subtree(self, top: str) -> list[int]:
        """Drops what is known at and below a folder, and returns the watches that it had."""
        if top and (parent := self._folders.get(paths.parent(top))):
            parent.children.discard(top)

        watches, pending = [], [top]
        while pending:
            path = pending.pop()
            self._polled_checks.pop(path, None)
            self._unwatchable.pop(path, None)
            if path in self._git_dir_watches:
                watches.append(self._git_dir_watches.pop(path))
            if folder := self._folders.pop(path, None):
                self._paths_by_watch[folder.watch].discard(path)
                watches.append(folder.watch)
                pending += folder.children
        return watches

    def _remove_unused_watches(self, watches: set[int]) -> None:
        for watch in watches.difference(self._git_dir_watches.values()):
            if not self._paths_by_watch[watch]:
                del self._paths_by_watch[watch]
                with suppress(OSError):  # it went with its folder
                    self._events.remove_watch(watch)

    def _folders_to_watch(self, folders: set[str]) -> list[str]:
        """The folders that git does not ignore. It takes one git call for each checkout among them."""
        wanted, to_ask_git = [], defaultdict[_WatchedCheckout, list[str]](list)
        for path in folders:
            parent = self._folders.get(paths.parent(path))
            if not path or (parent and parent.owner and path in parent.owner.always_watched):
                wanted.append(path)
            elif parent and parent.owner and os.path.isdir(f"{self._root}/{path}"):
                to_ask_git[parent.owner].append(path)

        for owner, group in to_ask_git.items():
            prefix_length = len(owner.path) + 1 if owner.path else 0
            try:
                ignored = owner.checkout.ignored(path[prefix_length:] for path in group)
            except FreshdexError as error:
                self._mark_unwatchable(owner.path, error)
            else:
                wanted += [path for path in group if path[prefix_length:] not in ignored]
        return [path for path in wanted if path != self._state_dir]

    def _watch_folder(self, path: str, changes: _Changes) -> list[str]:
        """Watches one folder, and returns the folders in it."""
        absolute = self._root / path
        if path:
            self._folders[paths.parent(path)].children.add(path)
        else:
            identity = _root_identity(absolute)
            self._polled_checks[""] = [lambda: _root_identity(absolute) != identity]
            self._polled_checks[""] += [rules.RuleFile(file).changed for file in policy.settings_files_above(absolute)]

        if path in self._network_mounts:
            self._unwatchable[path] = mounts.sweep_note(path, self._network_mounts[path])
            return []

        try:
            folder = self._folders[path] = _WatchedFolder(self._events.add_watch(str(absolute)))
            self._paths_by_watch[folder.watch].add(path)
            with os.scandir(absolute) as entries:
                is_folder_by_name = {entry.name: entry.is_dir(follow_symlinks=False) for entry in entries}
            folder.owner = self._folders[paths.parent(path)].owner
            if not path or ".git" in is_folder_by_name:
                folder.owner = self._open_checkout(path, folder.owner)
        except FreshdexError as error:
            self._mark_unwatchable(path, error)
            return []
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.ENOMEM):
                raise
            if error.errno not in (errno.ENOENT, errno.ENOTDIR) and os.access(absolute, os.X_OK):
                self._mark_unwatchable(path, error)
            return []  # otherwise it is gone or unreadable, and its parent gets an event when that changes

        if folder.owner is None:
            return []
        if folder.owner.path == path or ".gitignore" in is_folder_by_name:
            changes.recheck.add(folder.owner)
        return [paths.join(path, name) for name, is_folder in is_folder_by_name.items() if is_folder and name != ".git"]

    def _open_checkout(self, path: str, outer: _WatchedCheckout | None) -> _WatchedCheckout | None:
        """The checkout that the files belong to, in the root or in a folder that has a .git."""
        absolute = self._root / path
        git_folder = git.git_dir(absolute)
        checks = self._polled_checks.setdefault(path, [])
        if git_folder is None or not os.path.isdir(absolute / ".git"):
            # `git init` and `git worktree add` make .git first, and a repository of it later.
            checks.append(lambda: git.git_dir(absolute) != git_folder)
        if path and git_folder is None:
            return outer

        checkout = git.Checkout(absolute, absolute, git_folder) if path else git.checkout(absolute)
        repositories = outer.repositories if outer else frozenset()
        if checkout.git_dir:
            if (repository := git.common_dir(checkout.git_dir)) in repositories:
                return None
            repositories |= {repository}
            self._git_dir_watches[path] = self._events.add_watch(os.path.realpath(checkout.git_dir))

        checks += [file.changed for file in rules.rule_files(checkout)]
        return _WatchedCheckout(path, checkout, repositories)

    def _recheck_index(self, owner: _WatchedCheckout, changes: _Changes) -> None:
        """Most writes of git's index change no list of files. This finds the entries that do."""
        if owner.path not in self._folders or self._folders[owner.path].owner is not owner:
            return
        try:
            exceptions = {paths.join(owner.path, entry) for entry in rules.index_exceptions(owner.checkout)}
        except FreshdexError as error:
            self._mark_unwatchable(owner.path, error)
            return

        # Their folders, as a file that is named alone is taken to have been saved.
        changes.dirty.update(map(paths.parent, exceptions ^ owner.index_exceptions))
        always_watched = {ancestor for entry in exceptions for ancestor in paths.self_and_parents(entry)}
        changes.rewatch |= {path for path in always_watched - owner.always_watched if path not in self._folders}
        changes.rewatch |= {path for path in owner.always_watched - always_watched if path in self._folders}
        owner.index_exceptions, owner.always_watched = exceptions, always_watched

    def _mark_unwatchable(self, path: str, error: Exception) -> None:
        """Every query sweeps the folder, until a later drain succeeds in watching it."""
        self._folders_to_retry.add(path)
        self._unwatchable[path] = f"Each query checks every file in {path or '.'!r}, which cannot be watched: {error}"


def _root_identity(root: Path) -> object:
    """Changes if the root is replaced, a folder above it is renamed, or it joins or leaves a work tree."""
    try:
        root_stat = os.lstat(root)
    except OSError:
        return None
    return root_stat.st_dev, root_stat.st_ino, root_stat.st_mode, os.path.lexists(f"{root}/.git") or git.work_tree(root)
