"""The Linux watcher. The kernel queues an event before the write returns, so reading the queue is the barrier."""

import errno
import os
import select
import threading
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from inotify_simple import INotify, flags

from freshdex.core.errors import FreshdexError
from freshdex.core.settings import REPO_SETTINGS
from freshdex.workspace import git, mounts, paths, policy, rules

MAX_PATHS = 10_000  # past this, one sweep costs less than a look at each

# Not opens, reads or read-only closes, which we cause ourselves. CLOSE_WRITE is all that a write through mmap sends.
_MASK = (
    (flags.MODIFY | flags.CLOSE_WRITE | flags.ATTRIB | flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO)
    | (flags.DELETE_SELF | flags.MOVE_SELF)
    | (flags.ONLYDIR | flags.DONT_FOLLOW | flags.EXCL_UNLINK)
)
_LIMIT_NOTE = "Each query checks every file, because the watch limit was reached. Raise fs.inotify.max_user_watches."


@dataclass(eq=False)
class _Tree:
    """A checkout, at a folder of the root."""

    at: str
    checkout: git.Checkout
    around: frozenset[Path]  # its repository and those that it is inside
    exceptions: set[str] = field(default_factory=set)  # see rules.exceptions
    kept: set[str] = field(default_factory=set)  # those and the folders above them: watched even if ignored


@dataclass(slots=True)
class _Folder:
    watch: int
    tree: _Tree | None = None  # None: left out, and watched only for a change to its .git
    children: set[str] = field(default_factory=set)


@dataclass
class _Work:
    """What one drain has found."""

    dirty: set[str] = field(default_factory=set)
    rewatch: set[str] = field(default_factory=set)
    recheck: set[_Tree] = field(default_factory=set)  # their exceptions may have changed


class InotifyWatcher:
    """Watches each folder that git does not ignore. A folder is watched first and read after, so nothing slips by."""

    def __init__(self, root: Path, silent: dict[str, str]) -> None:
        self.note: str | None = None
        self._root = root
        self._silent = silent
        self._state = paths.state_below(root)
        self._folders: dict[str, _Folder] = {}
        self._watched: defaultdict[int, set[str]] = defaultdict(set)  # a bind mount gives one watch two paths
        self._indexes: dict[str, int] = {}  # a checkout's folder -> the watch on its git folder
        self._probes: dict[str, list[Callable[[], bool]]] = {}  # a folder -> whether what no event tells has changed
        self._deaf: dict[str, str] = {}  # a folder to sweep at every drain -> why
        self._retry: set[str] = set()
        self._closed = False
        self._draining, self._waiting = threading.Lock(), threading.Lock()
        self._inotify = INotify()
        self._wake = os.eventfd(0, os.EFD_CLOEXEC)
        self._settle(_Work(rewatch={""}))

    def drain(self) -> set[str]:
        with self._draining:
            if self._closed:
                return {""}
            work = self._read_events()
            work.rewatch |= self._retry
            work.rewatch.update(at for at, probes in self._probes.items() if any(probe() for probe in probes))
            work.dirty |= work.rewatch
            if work.rewatch or work.recheck:
                self._settle(work)
            dirty = paths.outermost(work.dirty.union(self._deaf))
            return dirty if len(dirty) <= MAX_PATHS else {""}

    def wait(self) -> bool:
        with self._waiting:
            if not self._closed:
                poller = select.poll()
                poller.register(self._inotify, select.POLLIN)
                poller.register(self._wake, select.POLLIN)
                poller.poll()
            return not self._closed

    def close(self) -> None:
        with self._draining:
            if self._closed:
                return
            self._closed = True
            os.eventfd_write(self._wake, 1)
            with self._waiting:
                self._inotify.close()
                os.close(self._wake)

    def _read_events(self) -> _Work:
        work, index_writes = _Work(), Counter[int]()
        for watch, mask, _, name in self._inotify.read(timeout=0):
            if mask & flags.Q_OVERFLOW:
                return _Work(rewatch={""})
            if name == "index":
                index_writes[watch] += 1
            for at in self._watched.get(watch, ()):
                path, tree = paths.join(at, name), self._folders[at].tree
                if name in ("", ".git"):
                    work.rewatch.add(at)
                elif tree is None or path == self._state:
                    continue
                elif name == ".gitignore":
                    work.rewatch.add(at)
                    work.recheck.add(tree)
                elif mask & flags.ISDIR:
                    work.rewatch.add(path)
                else:
                    work.dirty.add(at if name == REPO_SETTINGS else path)
        for at, watch in self._indexes.items() if index_writes else ():
            if index_writes[watch] and (tree := self._folders[at].tree):
                work.recheck.add(tree)
                if index_writes[watch] > 1:  # a change that was undone may have been listed in between
                    work.dirty.add(at)
        return work

    def _settle(self, work: _Work) -> None:
        """Brings the watches in line with the disk."""
        self._retry = set()
        try:
            while work.rewatch or work.recheck:
                starts, work.rewatch = paths.outermost(work.rewatch), set()
                old = {watch for start in starts for watch in self._forget(start)}
                while starts:
                    starts = {child for at in self._unignored(starts) for child in self._enter(at, work)}
                self._release(old)
                while work.recheck:
                    self._recheck(work.recheck.pop(), work)
        except OSError:  # out of watches: hand them all back, since other programs need them too
            self._release({*self._forget(""), *self._watched})
            self._deaf = {"": _LIMIT_NOTE}
            self._retry = set()
        self.note = next(iter(self._deaf.values()), None)

    def _forget(self, start: str) -> list[int]:
        """Drops what is known at and below a folder, and returns the watches that it had."""
        if start and (parent := self._folders.get(paths.parent(start))):
            parent.children.discard(start)
        watches, todo = [], [start]
        while todo:
            at = todo.pop()
            self._probes.pop(at, None)
            self._deaf.pop(at, None)
            if at in self._indexes:
                watches.append(self._indexes.pop(at))
            if folder := self._folders.pop(at, None):
                self._watched[folder.watch].discard(at)
                watches.append(folder.watch)
                todo += folder.children
        return watches

    def _release(self, watches: set[int]) -> None:
        for watch in watches.difference(self._indexes.values()):
            if not self._watched[watch]:
                del self._watched[watch]
                with suppress(OSError):  # it went with its folder
                    self._inotify.rm_watch(watch)

    def _unignored(self, folders: set[str]) -> list[str]:
        """Those that should be watched. One git call for each checkout among them."""
        wanted, doubtful = [], defaultdict[_Tree, list[str]](list)
        for at in folders:
            parent = self._folders.get(paths.parent(at))
            if not at or (parent and parent.tree and at in parent.tree.kept):
                wanted.append(at)
            elif parent and parent.tree and os.path.isdir(f"{self._root}/{at}"):
                doubtful[parent.tree].append(at)
        for tree, group in doubtful.items():
            cut = len(tree.at) + 1 if tree.at else 0
            try:
                ignored = tree.checkout.ignored(at[cut:] for at in group)
            except FreshdexError as error:
                self._try_again(tree.at, error)
            else:
                wanted += [at for at in group if at[cut:] not in ignored]
        return [at for at in wanted if at != self._state]

    def _enter(self, at: str, work: _Work) -> list[str]:
        """Watches one folder, and returns the folders in it."""
        path = self._root / at
        if at:
            self._folders[paths.parent(at)].children.add(at)
        else:
            place = _place(path)
            self._probes[""] = [lambda: _place(path) != place]
            self._probes[""] += [rules.RuleFile(file).changed for file in policy.outer_files(path)]
        if at in self._silent:
            self._deaf[at] = mounts.note(at, self._silent[at])
            return []
        try:
            folder = self._folders[at] = _Folder(self._inotify.add_watch(path, _MASK))
            self._watched[folder.watch].add(at)
            with os.scandir(path) as entries:
                found = {entry.name: entry.is_dir(follow_symlinks=False) for entry in entries}
            folder.tree = self._folders[paths.parent(at)].tree
            if not at or ".git" in found:
                folder.tree = self._open_tree(at, folder.tree)
        except FreshdexError as error:
            self._try_again(at, error)
            return []
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.ENOMEM):
                raise
            if error.errno not in (errno.ENOENT, errno.ENOTDIR) and os.access(path, os.X_OK):
                self._try_again(at, error)
            return []  # otherwise it is gone or closed to us, and its parent will tell when that changes
        if folder.tree is None:
            return []
        if folder.tree.at == at or ".gitignore" in found:
            work.recheck.add(folder.tree)
        return [paths.join(at, name) for name, is_folder in found.items() if is_folder and name != ".git"]

    def _open_tree(self, at: str, outer: _Tree | None) -> _Tree | None:
        """The checkout that the files belong to, in the root or in a folder that has a .git."""
        path = self._root / at
        found = git.git_dir(path)
        probes = self._probes.setdefault(at, [])
        if found is None or not os.path.isdir(path / ".git"):
            # `git init` and `git worktree add` make .git first, and a repository of it later.
            probes.append(lambda: git.git_dir(path) != found)
        if at and found is None:
            return outer
        checkout = git.Checkout(path, path, found) if at else git.checkout(path)
        around = outer.around if outer else frozenset()
        if checkout.git_dir:
            if (repository := git.common_dir(checkout.git_dir)) in around:
                return None
            around |= {repository}
            self._indexes[at] = self._inotify.add_watch(os.path.realpath(checkout.git_dir), _MASK)
        probes += [file.changed for file in rules.rule_files(checkout)]
        return _Tree(at, checkout, around)

    def _recheck(self, tree: _Tree, work: _Work) -> None:
        """Most writes of git's index change no list of files. This finds the entries that do."""
        if tree.at not in self._folders or self._folders[tree.at].tree is not tree:
            return
        try:
            now = {paths.join(tree.at, path) for path in rules.exceptions(tree.checkout)}
        except FreshdexError as error:
            self._try_again(tree.at, error)
            return
        work.dirty |= now ^ tree.exceptions
        kept = {each for path in now for each in paths.lineage(path)}
        work.rewatch |= {at for at in kept - tree.kept if at not in self._folders}
        work.rewatch |= {at for at in tree.kept - kept if at in self._folders}
        tree.exceptions, tree.kept = now, kept

    def _try_again(self, at: str, error: Exception) -> None:
        self._retry.add(at)
        self._deaf[at] = f"Each query checks every file in {at or '.'!r}, which cannot be watched: {error}"


def _place(root: Path) -> object:
    """Changes if the root is replaced, a folder above it is renamed, or it joins or leaves a work tree."""
    try:
        found = os.lstat(root)
    except OSError:
        return None
    return found.st_dev, found.st_ino, found.st_mode, os.path.lexists(f"{root}/.git") or git.work_tree(root)
