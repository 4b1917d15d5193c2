"""A checkout's commits, and the files that differ between them. Git runs no command that the repository names."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from freshdex.core import cancellation, spelling
from freshdex.core.errors import FreshdexError
from freshdex.core.system import state_dir
from freshdex.workspace import git, paths, respelling

ON_DISK = "disk"  # in place of a blob's id
PLAIN_DIFF = ("--no-ext-diff", "--no-textconv", "--no-color", "--src-prefix=a/", "--dst-prefix=b/")
_MAX_REVISION = 1000
_REGULAR_FILE = "100"  # how its mode begins


class ChangedFile(NamedTuple):
    path: str
    old: str  # a blob's id, or empty if there is no such file
    new: str  # the same, or ON_DISK
    is_regular: bool = True  # and not a link or a submodule
    has_conflict: bool = False


class Repository:
    """Paths are relative to the root, which may be a folder below the top of the work tree."""

    def __init__(self, root: Path) -> None:
        self._checkout = checkout = git.checkout(root)
        if checkout.git_dir is None:
            raise FreshdexError("bad_root", f"{root} is not in git, so it has no commits. Give a git checkout.")
        self.root, self._git_dir = root, checkout.git_dir
        self.prefix = f"{below}/" if (below := paths.below(checkout.top, root)) else ""

    @contextmanager
    def stream(self, *args: str, lines: Iterable[str] = (), may_fail: bool = False) -> Iterator[IO[bytes]]:
        """The output of a command that is given these lines. It must be read to its end."""
        with tempfile.TemporaryFile(dir=state_dir()) as given, tempfile.TemporaryFile(dir=state_dir()) as errors:
            given.write("".join(f"{line}\n" for line in lines).encode())
            given.seek(0)
            with self._checkout.spawn(args, errors, given.fileno()) as process:
                assert process.stdout
                yield process.stdout
                process.wait()
            if process.returncode and not may_fail:
                errors.seek(0)
                raise self._checkout.failure(errors.read())

    def output(self, *args: str, lines: Iterable[str] = (), may_fail: bool = False) -> bytes:
        blocks = []
        with self.stream(*args, lines=lines, may_fail=may_fail) as stream:
            while block := os.read(stream.fileno(), 1 << 16):
                cancellation.check()
                blocks.append(block)
        return b"".join(blocks)

    def _words(self, *args: str) -> list[str]:
        return self.output(*args, may_fail=True).decode(errors="replace").split()

    def find(self, revision: str) -> str:
        """The id of the object that it names, or "" if there is none."""
        return "".join(self._words("rev-parse", "--verify", "--quiet", revision)[:1])

    def head(self) -> str:
        """Empty before the first commit."""
        return self.find("HEAD^{commit}")

    def commit(self, revision: str) -> str:
        shown = revision[:100]
        if revision.startswith(("-", "^")) or not revision.isprintable() or len(revision) > _MAX_REVISION:
            raise FreshdexError("bad_request", f"{shown!r} is no revision. Give a commit, a branch, A..B or A...B.")
        if (found := self.find(revision)) and (commit := self.find(f"{found}^{{commit}}")):
            return commit

        if os.path.lexists(self.root / revision):
            cure = "It is a path: give it after a revision, or after `--`."
        elif not self.head():
            cure = "This repository has no commit yet."
        else:
            cure = "Check it with `git log`" + (", or deepen this shallow clone." if self.cut_commits() else ".")
        raise FreshdexError("not_found", f"{shown!r} names no commit. {cure}")

    def parents(self, commit: str) -> list[str]:
        return self._words("rev-parse", f"{commit}^@")

    def merge_base(self, one: str, other: str) -> str:
        return "".join(self._words("merge-base", one, other))

    def cut_commits(self) -> frozenset[str]:
        """Those whose parents a shallow clone lacks."""
        file = git.common_dir(self._git_dir) / "shallow"
        return frozenset(file.read_text("ascii", "replace").split() if file.is_file() else ())

    def operation_in_progress(self) -> str:
        markers = {"MERGE_HEAD": "merge", "rebase-merge": "rebase", "rebase-apply": "rebase"}
        markers |= {"CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}
        return next((operation for name, operation in markers.items() if os.path.lexists(self._git_dir / name)), "")

    def changed_between(self, old: str, new: str) -> list[ChangedFile]:
        """With no `old`, all that `new` holds."""
        commits = (old, new) if old else ("--root", "--no-commit-id", new)
        options = ("-r", "-z", "--no-abbrev", "--no-renames", "--relative", "--ignore-submodules=none")
        fields = os.fsdecode(self.output("diff-tree", *options, *commits, "--")).split("\0")
        changed = []
        for entry, path in zip(fields[::2], fields[1::2], strict=False):
            old_mode, new_mode, old_blob, new_blob, _ = entry.removeprefix(":").split()
            changed.append(ChangedFile(path, _blob(old_blob), _blob(new_blob), _is_regular(old_mode, new_mode)))
        return changed

    def uncommitted(self) -> list[ChangedFile]:
        """The work tree against HEAD, with staged and untracked files. One that differs only as staged is here too."""
        options = ("--porcelain=v2", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=dirty")
        changed: dict[str, ChangedFile] = {}
        for entry in os.fsdecode(self.output(*self._without_filters(), "status", *options, "--", ".")).split("\0"):
            if entry.startswith("1 "):
                _, _, _, old_mode, _, new_mode, old, _, path = entry.split(" ", 8)
                file = ChangedFile(path, _blob(old), ON_DISK, _is_regular(old_mode, new_mode))
            elif entry.startswith("u "):  # the second stage is ours
                _, _, _, _, old_mode, _, new_mode, _, old, _, path = entry.split(" ", 10)
                file = ChangedFile(path, _blob(old), ON_DISK, _is_regular(old_mode, new_mode), has_conflict=True)
            elif entry.startswith("? "):
                file = ChangedFile(entry[2:].removesuffix("/"), "", ON_DISK, not entry.endswith("/"))
            else:
                continue
            path = file.path.removeprefix(self.prefix)
            changed.setdefault(path, file._replace(path=path, new=ON_DISK if os.path.lexists(self.root / path) else ""))
        return sorted(file for file in changed.values() if file.old or file.new)

    def tracked_as(self, path: str) -> str:
        """Git's spelling of a path on the disk."""
        return respelling.in_git(self._checkout, path)

    def as_on_disk(self, files: Sequence[ChangedFile]) -> list[ChangedFile]:
        """With the disk's spelling of each path. The two sides of a rename keep theirs, or they would be one."""
        spell, spelled = spelling.speller(self.root), {file.path: file for file in files}
        for file in files:
            if (path := spell(file.path)) not in spelled:
                spelled[path] = spelled.pop(file.path)._replace(path=path)
        return sorted(spelled.values())

    def _without_filters(self) -> list[str]:
        """To compare a file, git would put it through the filter that the repository's settings name."""
        listed = self.output("config", "-z", "--name-only", "--get-regexp", r"^filter\.", may_fail=True)
        filters = {key.rpartition(".")[0] for key in os.fsdecode(listed).split("\0") if key}
        if odd := next((name for name in filters if "=" in name), None):
            raise FreshdexError("git", f"git's setting {odd[:100]!r} cannot be turned off. Rename it, without the =.")
        settings = (f"{name}.{setting}" for name in filters for setting in ("clean=", "process=", "required=false"))
        return [word for setting in settings for word in ("-c", setting)]

    def blobs(self, ids: Sequence[str], max_bytes: int) -> dict[str, bytes]:
        """Without those that are larger than `max_bytes`, or that a partial clone lacks."""
        listed = self.output("cat-file", "--batch-check", lines=dict.fromkeys(ids), may_fail=True) if ids else b""
        sizes = {blob: int(size) for blob, size in re.findall(r"(\w+) blob (\d+)", listed.decode())}
        if not (wanted := [blob for blob, size in sizes.items() if size <= max_bytes]):
            return {}

        contents = {}
        with self.stream("cat-file", "--batch", lines=wanted) as stream:
            for blob in wanted:
                stream.readline()
                contents[blob] = stream.read(sizes[blob] + 1)[:-1]
        return contents


def _blob(blob: str) -> str:
    return blob if blob.strip("0") else ""


def _is_regular(*modes: str) -> bool:
    return all(mode.startswith(_REGULAR_FILE) or not int(mode) for mode in modes)
