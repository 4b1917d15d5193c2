import errno
import os
import random
import sys
import threading
from contextlib import suppress
from pathlib import Path
from subprocess import CalledProcessError

import pytest
from support import commit, git, remove_tree, until, write
from systems import WINDOWS, needs_links
from workspaces import add_submodule, listed, make_repo, unprivileged

from freshdex.workspace import mounts, paths
from freshdex.workspace.reading import Reader
from freshdex.workspace.watching import open_folder_watcher, open_watcher

linux = pytest.mark.skipif(sys.platform != "linux", reason="inotify")
WATCHERS = {"auto": False, "portable": True} if sys.platform == "linux" else {"portable": True}  # elsewhere the same
both = pytest.mark.parametrize("portable", WATCHERS.values(), ids=WATCHERS.keys())


class Mirror:
    """A copy of a root that looks only where its watcher says."""

    def __init__(self, root, portable):
        self.root = root
        self.watcher = open_watcher(root, portable)
        self.files = self.read({""})

    def read(self, under):
        reader = Reader(self.root, 1 << 20)
        return {path: found.data for path in listed(self.root, *under) if (found := reader.read(path))}

    def sync(self):
        """Passes the barrier, checks the copy against the disk, and returns where it looked."""
        if dirty := self.watcher.drain():
            self.files = {path: data for path, data in self.files.items() if not paths.covers(dirty, path)}
            self.files |= self.read(dirty)
        assert self.files == self.read({""})
        return dirty

    def sees(self, path):
        """Whether a new save of a file reaches the copy."""
        self.sync()
        write(self.root, {path: (content := os.urandom(8))})
        self.sync()
        return self.files.get(path) == content

    def watches(self):
        info = Path(f"/proc/self/fdinfo/{self.watcher._inotify.fileno()}").read_text()
        return info.count("inotify wd:")


@pytest.fixture
def mirror():
    made = []
    yield lambda root, portable=False: made.append(Mirror(root, portable)) or made[-1]
    for each in made:
        each.watcher.close()


class Waiter(threading.Thread):
    def __init__(self, watcher):
        super().__init__(daemon=True)
        self.watcher, self.wakes = watcher, 0
        self.start()

    def run(self):
        while self.watcher.wait():
            self.watcher.drain()
            self.wakes += 1


@both
def test_every_way_of_saving_is_seen_at_once(repo, tmp_path, mirror, portable):
    commit(write(repo, {"src/a.py": "one", "src-old/a.py": "old"}))
    copy = mirror(repo, portable)
    write(tmp_path, {"draft": "two", "full/deep/er/b.py": "b"})
    (tmp_path / "draft").replace(repo / "src/a.py")
    copy.sync()
    assert copy.files["src/a.py"] == b"two"
    (tmp_path / "full").rename(repo / "full")
    assert copy.sees("full/deep/er/b.py")
    (repo / "full").rename(repo / "moved")
    made = "just/made/c/d.py" if WINDOWS else "just/made/:c/d.py"  # git takes a leading colon for an option
    assert copy.sees("moved/deep/er/b.py") and copy.sees(made)
    git(repo, "checkout", "-qb", "other")
    commit(repo)
    for branch in ("main", "other"):
        git(repo, "checkout", "-q", branch)
        copy.sync()
    (repo / "moved").rename(tmp_path / "out")
    remove_tree(repo / "src")
    copy.sync()
    assert sorted(copy.files) == [made, "src-old/a.py"]


@linux
def test_only_what_changed_is_named(repo, tmp_path, mirror, monkeypatch):
    monkeypatch.setenv("FRESHDEX_HOME", str(repo / "state"))
    commit(write(repo, {"src/a.py": "", "lib/b.py": ""}))
    copy = mirror(repo)
    assert copy.watcher.note is None
    assert copy.sync() == copy.sync() == set()  # which listed and read everything
    write(repo, {"src/a.py": "x", "state/log": "x"})
    assert copy.sync() == {"src/a.py"}
    git(repo, "add", "src")
    assert copy.sync() == set()
    write(repo, {"src/.gitignore": "x"})
    assert copy.sync() == {"src"}
    write(repo, {".freshdex.toml": ""})
    assert copy.sync() == {""}
    (repo / "lib").rename(tmp_path / "lib")
    assert copy.sync() == {"lib"}
    write(tmp_path, {"lib/b.py": "x"})
    assert copy.sync() == set()


def test_polling_names_only_what_changed(repo, mirror):
    commit(write(repo, {"src/a.py": "one", "src/deep/b.py": "", "lib/c.py": ""}))
    copy = mirror(repo, portable=True)
    until(lambda: copy.sync() == set())
    before = (repo / "src/a.py").stat()
    (repo / "src/a.py").write_text("two")
    os.utime(repo / "src/a.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert copy.sync() == {"src/a.py"}

    until(lambda: copy.sync() == set())
    write(repo, {"lib/brief.py": ""})
    copy.files = copy.read({""})  # as another process would, between two polls
    (repo / "lib/brief.py").unlink()
    assert copy.sync() == {"lib"}


@linux
def test_ignored_trees_have_no_watch_but_forced_files_are_seen(repo, mirror):
    write(repo, {".gitignore": "deps/\n*.log\n", "logs/only.log": "", "deps/a/b/forced.py": ""})
    for n in range(5000):
        (repo / f"deps/{n}").mkdir()
    copy = mirror(repo)
    assert copy.watches() == 3  # the root, logs and .git
    assert copy.sees("logs/new.py") and not copy.sees("deps/a/b/forced.py")
    git(repo, "add", "-f", "deps/a/b/forced.py")
    assert copy.sees("deps/a/b/forced.py") and copy.watches() == 6
    git(repo, "rm", "-qf", "--cached", "deps/a/b/forced.py")
    assert not copy.sees("deps/a/b/forced.py") and copy.watches() == 3


@both
@pytest.mark.parametrize(
    "rules", ["repo/.gitignore", "repo/sub/.gitignore", "repo/.git/info/exclude", "xdg/git/ignore"]
)
@pytest.mark.parametrize("root", ["", "sub"])
def test_a_changed_rule_applies_at_once(repo, tmp_path, mirror, monkeypatch, rules, root, portable):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "xdg"))
    write(repo, {"sub/gen/a.py": ""})
    copy, path = mirror(repo / root, portable), "gen/a.py" if root else "sub/gen/a.py"
    for rule, seen in (("gen/", False), ("gem/", True)):
        write(tmp_path, {rules: rule})
        assert copy.sees(path) == seen


@both
@needs_links
def test_a_newly_named_excludes_file_behind_a_link_applies(repo, tmp_path, mirror, monkeypatch, portable):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    write(tmp_path, {"dotfiles/ignore": "gen/"}).joinpath("link").symlink_to("dotfiles/ignore")
    copy = mirror(repo, portable)
    assert copy.sees("gen/a.py")
    git(repo, "config", "--global", "core.excludesFile", tmp_path / "link")
    assert not copy.sees("gen/a.py")
    write(tmp_path, {"dotfiles/ignore": ""})
    assert copy.sees("gen/a.py")


@both
def test_worktrees_and_submodules_have_their_own_index(repo, tmp_path, mirror, portable):
    commit(write(repo, {".gitignore": "out/\nvendor/\n"}))
    main = mirror(repo, portable)
    git(repo, "worktree", "add", "-q", "tree")
    assert not main.sees("tree/d/a.py")
    tree = mirror(repo / "tree", portable)
    add_submodule(repo, make_repo(tmp_path / "library", {".gitignore": "out/\n"}), "vendor/sub")
    assert main.sees("vendor/sub/d/a.py")
    for copy, folder in ((tree, ""), (main, "vendor/sub/")):
        assert not copy.sees(f"{folder}out/a.py")
        git(copy.root / folder, "add", "-f", "out/a.py")
        assert copy.sees(f"{folder}out/a.py")


@both
def test_a_repository_made_in_steps_is_noticed(tmp_path, mirror, portable):
    root = write(tmp_path / "plain", {".gitignore": "out/\n"})
    copy = mirror(root, portable)
    (root / "p/.git").mkdir(parents=True)
    assert not copy.sees("p/out/a.py")
    git(root / "p", "init", "-q")
    assert copy.sees("p/out/a.py")
    remove_tree(root / "p/.git")
    assert not copy.sees("p/out/a.py")


@both
def test_a_root_that_is_deleted_or_replaced_is_followed(tmp_path, mirror, portable):
    root = make_repo(tmp_path / "above/root", {"d/a.py": ""})
    copy = mirror(root, portable)
    remove_tree(root)
    assert copy.watcher.drain() == {""}
    make_repo(root, {"d/b.py": ""})
    assert copy.sees("d/b.py")
    (tmp_path / "above").rename(tmp_path / "aside")
    make_repo(root, {"d/c.py": ""})
    assert copy.sees("d/c.py")


@linux
def test_a_flood_becomes_one_sweep(repo, mirror, monkeypatch):
    copy = mirror(write(repo, {"a": "", "b": ""}))
    for n in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) + 1):
        os.utime(repo / "ab"[n % 2])
    write(repo, {"after/the/overflow.py": ""})
    assert copy.sync() == {""} and copy.sees("after/the/overflow.py")
    monkeypatch.setattr("freshdex.workspace.watched_tree.MAX_PATHS", 3)
    write(repo, dict.fromkeys("abcd", "x"))
    assert copy.sync() == {""}


@linux
def test_at_the_watch_limit_it_sweeps_and_says_so(repo, mirror, monkeypatch):
    def refuse(*args):
        raise OSError(errno.ENOSPC, "No space left on device")

    copy = mirror(repo)
    monkeypatch.setattr("inotify_simple.INotify.add_watch", refuse)
    for each in (copy, mirror(repo)):
        assert each.sees("new/a.py") and each.sync() == {""}
        assert "max_user_watches" in each.watcher.note and each.watches() == 0


@linux
@pytest.mark.parametrize(
    ("point", "kind", "swept"), [("", "9p", ""), ("a b", "nfs4", ""), ("a b/d", "fuse.sshfs", "d")]
)
def test_a_mount_without_events_is_swept(tmp_path, mirror, monkeypatch, point, kind, swept):
    escaped = str(tmp_path / point).replace(" ", "\\040")
    table = f"1 0 8:1 / / rw - ext4 /dev/sda rw\n2 1 0:9 / {escaped} rw shared:1 - {kind} host:/ rw\n"
    monkeypatch.setattr(mounts, "MOUNT_TABLE", write(tmp_path, {"table": table, "a b/d/a.py": ""}) / "table")
    copy = mirror(tmp_path / "a b")
    assert copy.sync() == copy.sync() == {swept} and kind in copy.watcher.note


@linux
def test_while_git_fails_it_sweeps_and_then_recovers(repo, mirror):
    commit(write(repo, {"d/a.py": ""}))
    copy, index = mirror(repo), (repo / ".git/index").read_bytes()
    write(repo, {".git/index": "damaged" * 20})
    assert copy.watcher.drain() == copy.watcher.drain() == {""} and "git failed" in copy.watcher.note
    write(repo, {".git/index": index})
    assert copy.sees("d/a.py") and copy.watcher.note is None and copy.sync() == set()


@linux
def test_an_unreadable_folder_is_watched_once_it_opens(repo):
    write(repo, {"locked/d/a.py": ""}).joinpath("locked").chmod(0)
    script = """if True:
        import json, pathlib, sys
        from freshdex.workspace.watching import open_watcher
        root = pathlib.Path(sys.argv[1])
        watcher = open_watcher(root, False)
        steps = [lambda: None, lambda: (root / "locked").chmod(0o700), (root / "locked/d/a.py").touch]
        print(json.dumps([step() or sorted(watcher.drain()) for step in steps]))"""
    assert unprivileged(script, repo) == [[], ["locked"], ["locked/d/a.py"]]


@both
def test_wait_wakes_for_a_save_but_not_a_read_and_ends_on_close(repo, mirror, portable):
    copy = mirror(write(repo, {"d/a.py": ""}), portable)
    waiter = Waiter(copy.watcher)
    until(lambda: waiter.wakes == portable)  # the portable watcher wakes once as it starts
    copy.read({""})
    waiter.join(0.5)
    assert waiter.wakes == portable
    write(repo, {"d/a.py": "x"})
    until(lambda: waiter.wakes > portable)
    copy.watcher.close()
    until(lambda: not waiter.is_alive())
    assert not copy.watcher.wait()


def test_the_folder_watcher_wakes_for_a_new_project(tmp_path):
    watcher = open_folder_watcher([tmp_path / "missing", tmp_path])
    waiter = Waiter(watcher)
    until(lambda: waiter.wakes == 1)
    (tmp_path / "project").mkdir()
    until(lambda: waiter.wakes == 2)
    watcher.close()
    until(lambda: not waiter.is_alive())


def random_change(rng, root):
    def folder():
        return root.joinpath(*rng.choices("abc", k=rng.randint(1, 3)))

    file = folder() / rng.choice(["x.py", "y.log", "a"])
    rules = "\n".join(rng.sample(["a/", "/b", "*.log", "!y.log", "c/*", "!c/a", "x.py"], rng.randint(0, 2)))
    ignore = rng.choice([root / ".gitignore", folder() / ".gitignore", root / ".git/info/exclude"])
    changes = [
        *[lambda: write(file.parent, {file.name: str(rng.random())})] * 6,
        *[lambda: write(ignore.parent, {ignore.name: rules})] * 2,
        *[lambda: folder().rename(folder())] * 2,
        lambda: folder().mkdir(parents=True),
        lambda: remove_tree(folder()),
        lambda: folder().unlink(),
        lambda: folder().symlink_to(folder()),
        lambda: git(folder(), "add", "-f", "."),
        lambda: git(root, "add", "-A"),
        lambda: git(root, "rm", "-rqf", "--cached", folder()),
        lambda: git(folder(), "init", "-q"),
        lambda: git(folder(), "commit", "-qm", "step", "--allow-empty"),
        lambda: remove_tree(folder() / ".git"),
    ]
    with suppress(OSError, CalledProcessError):
        rng.choice(changes)()


@both
@pytest.mark.parametrize("seed", range(4))
def test_random_changes_never_leave_the_copy_stale(repo, mirror, seed, portable):
    rng, copy = random.Random(seed), mirror(repo, portable)
    for _ in range(80):
        for _ in range(rng.randint(1, 4)):
            random_change(rng, repo)
        copy.sync()
    if copy.watcher.note is None:
        assert copy.watches() == mirror(repo).watches()
    else:
        assert portable or sys.platform != "linux"
